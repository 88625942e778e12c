//! Drives a layer from memory, with no runtime. The fuzz targets use it too.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::{Body, Frame};
use tower_service::Service;

/// An origin with one answer, whose body comes in chunks of one size.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Chunks,
}

#[derive(Clone)]
pub(crate) struct Chunks {
    pub(crate) bytes: Bytes,
    pub(crate) size: usize,
}

impl Service<Request<()>> for Origin {
    type Response = Response<Chunks>;
    type Error = Infallible;
    type Future = Ready<Result<Response<Chunks>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Request<()>) -> Self::Future {
        let mut response = Response::new(self.body.clone());
        response.headers_mut().clone_from(&self.headers);
        ready(Ok(response))
    }
}

impl Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let len = self.size.min(self.bytes.len());
        Poll::Ready((len > 0).then(|| Ok(Frame::data(self.bytes.split_to(len)))))
    }
}

/// Sends one request. The response's body is its chunks, or `None` if it was aborted.
pub(crate) fn serve<S, B>(service: &mut S, request: Request<()>) -> Response<Option<Vec<Bytes>>>
where
    S: Service<Request<()>, Response = Response<B>, Error = Infallible>,
    B: Body<Data = Bytes>,
{
    let mut future = pin!(service.call(request));
    let Ok(response) = spin(|cx| future.as_mut().poll(cx));
    response.map(|body| {
        let mut body = pin!(body);
        let frames = std::iter::from_fn(|| spin(|cx| body.as_mut().poll_frame(cx)));
        frames.map(|frame| frame.ok()?.into_data().ok()).collect()
    })
}

/// Nothing here waits for I/O, so pending only ever means "call again".
fn spin<T>(mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> T {
    loop {
        if let Poll::Ready(value) = poll(&mut Context::from_waker(Waker::noop())) {
            return value;
        }
    }
}
