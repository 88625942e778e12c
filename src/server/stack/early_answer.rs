//! Lets an HTTP/2 client read a refusal that comes before the end of its upload.
//!
//! curl cuts its upload short on seeing the status, and h2 then resets the stream along with whatever
//! of the response is still to come. So the head and the body of the refusal must leave together.

use std::time::Duration;

use bytes::Bytes;
use http::{StatusCode, Version};
use http_body::Body;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

const MAX_BYTES: usize = 32 << 10;
const MAX_WAIT: Duration = Duration::from_secs(1);

pub(super) fn needs_gathering(version: Version, status: StatusCode) -> bool {
    version == Version::HTTP_2 && status.as_u16() >= 300
}

/// Takes the start of `body`, which is usually all of it.
pub(super) async fn gather<B>(body: &mut B) -> Result<Bytes, B::Error>
where
    B: Body<Data = Bytes> + Default + Unpin,
{
    let (mut start, deadline) = (Vec::new(), Instant::now() + MAX_WAIT);
    while start.len() <= MAX_BYTES
        && let Ok(frame) = timeout_at(deadline, body.frame()).await
    {
        let Some(frame) = frame else {
            *body = B::default();
            break;
        };
        start.extend(frame?.into_data().unwrap_or_default());
    }
    Ok(start.into())
}

#[cfg(test)]
mod tests {
    use http_body_util::Full;

    use super::*;

    #[tokio::test]
    async fn a_short_refusal_is_taken_whole() {
        let mut body = Full::new(Bytes::from("too large"));
        assert_eq!(gather(&mut body).await.unwrap(), "too large");
        assert!(body.is_end_stream());
        assert!(needs_gathering(Version::HTTP_2, StatusCode::PAYLOAD_TOO_LARGE));
        assert!(!needs_gathering(Version::HTTP_2, StatusCode::OK));
    }
}
