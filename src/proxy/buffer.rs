//! Reads a small request body before the origin is asked, so that a slow client holds no PHP worker.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;

use crate::config::Limits;
use crate::engine::budget::{Budget, Reservation};
use crate::proxy::client::{BoxBody, BoxError, ClientError};

/// The part of a body that has been read, and then the rest, if memory ran out first.
struct Buffered {
    read: Bytes,
    rest: Option<BoxBody>,
    _memory: Option<Reservation>,
}

/// Reads `body` as far as `budget` has room. A body of unknown length is given one, so it is refused
/// unless all of it fits. Memory is reserved as the bytes arrive, so a client cannot take any by
/// stating a length.
pub(super) async fn read_ahead(
    mut body: BoxBody,
    budget: &Arc<Budget>,
    limits: &Limits,
) -> Result<BoxBody, ClientError> {
    let stated = body.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    let length = stated.unwrap_or(limits.buffer_body.saturating_add(1));
    let (mut read, mut memory, mut has_room) = (Vec::new(), budget.reserve(0), true);
    while read.len() < length && has_room {
        let frame = tokio::time::timeout(limits.body_timeout, body.frame()).await;
        let frame = match frame.map_err(|_| ClientError::UploadTimeout(limits.body_timeout))? {
            Some(frame) => frame,
            None if stated.is_some() => Err("it is shorter than its stated length".into()),
            None => {
                return Ok(
                    Buffered { read: read.into(), rest: None, _memory: memory }.boxed_unsync()
                );
            }
        };
        let Ok(data) = frame.map_err(ClientError::UploadBroken)?.into_data() else { continue };
        let needed = read.len() + data.len();
        let size = needed.next_power_of_two().min(length).max(needed);
        has_room = memory.as_mut().is_some_and(|it| it.resize(size));
        read.reserve_exact(if has_room { size - read.len() } else { data.len() });
        read.extend_from_slice(&data);
    }
    if stated.is_none() {
        return Err(ClientError::LengthRequired);
    } else if !has_room {
        budget.skip_body();
    }
    let rest = (read.len() < length).then_some(body);
    Ok(Buffered { read: read.into(), rest, _memory: memory }.boxed_unsync())
}

impl Body for Buffered {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if !self.read.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.read)))));
        }
        self.rest.as_mut().map_or(Poll::Ready(None), |rest| Pin::new(rest).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.read.is_empty() && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(0, |rest| rest.size_hint().lower());
        SizeHint::with_exact(self.read.len() as u64 + rest)
    }
}
