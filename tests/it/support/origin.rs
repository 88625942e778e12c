use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::{Message, Socket};

pub(crate) struct Origin {
    pub(crate) address: SocketAddr,
    requests: Arc<Mutex<Vec<Message>>>,
    connections: Arc<AtomicUsize>,
}

impl Origin {
    /// Answers each request with the bytes that `respond` returns; a HEAD gets them up to the body.
    pub(crate) fn new<R: Into<Vec<u8>>>(
        respond: impl Fn(&Message) -> R + Send + Sync + 'static,
    ) -> Self {
        let requests = Arc::<Mutex<Vec<Message>>>::default();
        let seen = Arc::clone(&requests);
        let origin = Self::raw(move |mut socket| {
            loop {
                let request = socket.message()?;
                seen.lock().unwrap().push(request.clone());
                let mut response = respond(&request).into();
                if request.method() == "HEAD" {
                    response.truncate(memchr::memmem::find(&response, b"\r\n\r\n").unwrap() + 4);
                }
                socket.write(response)?;
            }
        });
        Self { requests, ..origin }
    }

    pub(crate) fn ok() -> Self {
        Self::new(|_| reply(200, "", "ok"))
    }

    /// Hands each connection to `converse`, on a thread of its own.
    pub(crate) fn raw(converse: impl Fn(Socket) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, converse) = (listener.local_addr().unwrap(), Arc::new(converse));
        let connections = Arc::<AtomicUsize>::default();
        let count = Arc::clone(&connections);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                count.fetch_add(1, Ordering::SeqCst);
                stream.set_nodelay(true).unwrap();
                let converse = Arc::clone(&converse);
                std::thread::spawn(move || converse(Socket::new(stream)));
            }
        });
        Self { address, requests: Arc::default(), connections }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Those since the last call.
    pub(crate) fn requests(&self) -> Vec<Message> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub(crate) fn only_request(&self) -> Message {
        let [request] = self.requests().try_into().unwrap();
        request
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

/// `fields` holds one header field a line.
pub(crate) fn reply(status: u16, fields: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let (fields, body): (String, _) =
        (fields.lines().map(|line| format!("{line}\r\n")).collect(), body.as_ref());
    [
        format!("HTTP/1.1 {status} X\r\n{fields}content-length: {}\r\n\r\n", body.len()).as_bytes(),
        body,
    ]
    .concat()
}

pub(crate) fn redirect(status: u16, location: &str) -> Vec<u8> {
    reply(status, &format!("location: {location}"), "")
}
