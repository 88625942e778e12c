use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use super::PATIENCE;

/// A request or a response.
#[derive(Clone, Debug, Default)]
pub(crate) struct Message {
    pub(crate) line: String,
    /// Names in lower case; trailers come last.
    pub(crate) fields: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Message {
    pub(crate) fn method(&self) -> &str {
        self.line.split(' ').next().unwrap()
    }

    pub(crate) fn target(&self) -> &str {
        self.line.split(' ').nth(1).unwrap()
    }

    pub(crate) fn status(&self) -> u16 {
        self.target().parse().unwrap()
    }

    pub(crate) fn all(&self, name: &str) -> Vec<&str> {
        self.fields.iter().filter(|(it, _)| it == name).map(|(_, value)| value.as_str()).collect()
    }

    pub(crate) fn field(&self, name: &str) -> Option<&str> {
        let all = self.all(name);
        assert!(all.len() <= 1, "{name} is repeated in {self:?}");
        all.first().copied()
    }

    pub(crate) fn outcome(&self) -> (u16, Option<&str>) {
        (self.status(), self.field("location"))
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// Either end of an HTTP/1 connection.
pub(crate) struct Socket(BufReader<Box<dyn Stream>>);

impl Socket {
    pub(crate) fn new(stream: impl Read + Write + Send + 'static) -> Self {
        Self(BufReader::new(Box::new(stream)))
    }

    pub(crate) fn tcp(address: SocketAddr) -> TcpStream {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    pub(crate) fn connect(address: SocketAddr) -> Self {
        Self::new(Self::tcp(address))
    }

    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref()).and_then(|()| self.0.get_mut().flush())
    }

    /// Sends a request and reads its whole response.
    pub(crate) fn ask(&mut self, request: impl AsRef<[u8]>) -> Message {
        self.write(&request).unwrap();
        if request.as_ref().starts_with(b"HEAD ") { self.head() } else { self.message() }.unwrap()
    }

    pub(crate) fn message(&mut self) -> io::Result<Message> {
        let mut message = self.head()?;
        self.body(&mut message)?;
        Ok(message)
    }

    pub(crate) fn head(&mut self) -> io::Result<Message> {
        let mut message = Message { line: self.line()?, ..Message::default() };
        self.fields(&mut message)?;
        Ok(message)
    }

    pub(crate) fn body(&mut self, message: &mut Message) -> io::Result<()> {
        let is_response = message.line.starts_with("HTTP/");
        if is_response && matches!(message.status(), 100..200 | 204 | 304) {
            return Ok(());
        }
        if message.field("transfer-encoding").is_some() {
            while let chunk @ [_, ..] = &self.chunk()?[..] {
                message.body.extend(chunk);
            }
            self.fields(message)?;
        } else if let Some(length) = message.field("content-length") {
            message.body = self.bytes(length.parse().unwrap())?;
        } else if is_response {
            message.body = self.rest()?;
        }
        Ok(())
    }

    pub(crate) fn chunk(&mut self) -> io::Result<Vec<u8>> {
        let size = usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
        let chunk = self.bytes(size)?;
        if size > 0 {
            self.line()?;
        }
        Ok(chunk)
    }

    pub(crate) fn bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Everything until the other end closes.
    pub(crate) fn rest(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn fields(&mut self, message: &mut Message) -> io::Result<()> {
        while let Some((name, value)) = self.line()?.split_once(':') {
            message.fields.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        Ok(())
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line)?;
        let line = line.strip_suffix(b"\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(String::from_utf8_lossy(line).into_owned())
    }
}
