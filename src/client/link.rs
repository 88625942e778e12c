//! One connection to a server.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::task::unconstrained;

use super::alarm::Alarm;
use super::connect::Stream;
use super::upload::Upload;

/// The most that is read at once, and so the largest response head.
const READ_BUFFER: usize = 256 << 10;
const MAX_HEADERS: usize = 500;

type Driver = Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>;

pub(super) struct Link {
    pub(super) sender: SendRequest<Upload>,
    /// Does all reading and writing. `None` once the connection has closed.
    driver: Option<Driver>,
    pub(super) alarm: Alarm,
    pub(super) pool: u64,
    pub(super) idle_timeout: Duration,
}

impl Link {
    pub(super) async fn new(
        stream: Box<dyn Stream>,
        pool: u64,
        idle_timeout: Duration,
    ) -> hyper::Result<Box<Self>> {
        let (sender, connection) = Builder::new()
            .max_buf_size(READ_BUFFER)
            .max_headers(MAX_HEADERS)
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .handshake(TokioIo::new(stream))
            .await?;
        let driver = Some(Box::pin(connection.with_upgrades()) as Driver);
        Ok(Box::new(Self { sender, driver, alarm: Alarm::default(), pool, idle_timeout }))
    }

    /// Makes what progress the socket allows. Errors surface in the response or its body.
    pub(super) fn drive(&mut self, cx: &mut Context<'_>) {
        if self.driver.as_mut().is_some_and(|driver| driver.as_mut().poll(cx).is_ready()) {
            self.driver = None;
        }
    }

    /// Whether it is between requests, and the server has not closed it as far as is known.
    pub(super) fn is_idle(&mut self) -> bool {
        poll_now(|cx| self.drive(cx));
        self.driver.is_some() && self.sender.is_ready()
    }
}

/// Polls something that only the caller's own driving can complete, so it needs no wake-up. tokio's
/// cooperative budget is lifted, because a forced yield would be lost along with the waker.
pub(super) fn poll_now<T>(mut poll: impl FnMut(&mut Context<'_>) -> T) -> Option<T> {
    let once = unconstrained(std::future::poll_fn(|cx| std::task::Poll::Ready(poll(cx))));
    match std::pin::pin!(once).poll(&mut Context::from_waker(Waker::noop())) {
        std::task::Poll::Ready(value) => Some(value),
        std::task::Poll::Pending => None,
    }
}
