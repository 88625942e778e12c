//! Why an exchange failed, and on which side.

use std::io;
use std::time::Duration;

use humantime::format_duration;
use rustix::io::Errno;

use crate::proxy::error_chain::chain;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: io::Error },
    #[error("cannot connect to {address} within {}", format_duration(*limit))]
    ConnectTimeout { address: String, limit: Duration },
    #[error("TLS with {address} failed: {cause}")]
    Tls { address: String, cause: String },
    #[error("the origin sent no response within {}", format_duration(*.0))]
    ResponseTimeout(Duration),
    #[error("the origin's body stalled for {}", format_duration(*.0))]
    BodyTimeout(Duration),
    #[error("the origin's response is broken: {}", chain(.0))]
    Malformed(hyper::Error),
    #[error("the origin's response is broken: {}", chain(.0))]
    Closed(hyper::Error),
    #[error("the origin's response is unusable: {0}")]
    Unusable(&'static str),
    #[error("origin.max_requests was reached for all of origin.queue_timeout, {}", format_duration(*.0))]
    QueueTimeout(Duration),
    #[error("origin.max_requests is reached, and {0} more requests are waiting")]
    QueueFull(usize),
    #[error("the client's upload stalled for {}", format_duration(*.0))]
    UploadTimeout(Duration),
    #[error("the client's upload is broken: {}", chain(&**.0))]
    UploadBroken(BoxError),
    #[error(
        "the origin speaks HTTP/1.0, and this upload states no length and is too large to buffer"
    )]
    LengthRequired,
    /// A watched site gave no answer that says anything about the page.
    #[error("{0}")]
    NotChecked(String),
}

impl From<hyper::Error> for ClientError {
    fn from(cause: hyper::Error) -> Self {
        match &cause {
            it if it.is_user() => Self::UploadBroken(cause.into()),
            it if it.is_parse() => Self::Malformed(cause),
            _ => Self::Closed(cause),
        }
    }
}

impl ClientError {
    /// A fixed word for metrics; `None` when the origin is not at fault.
    pub(crate) fn origin_fault(&self) -> Option<&'static str> {
        match self {
            Self::Connect { .. } => Some("connect"),
            Self::Tls { .. } => Some("tls"),
            Self::ConnectTimeout { .. } | Self::ResponseTimeout(_) | Self::BodyTimeout(_) => {
                Some("timeout")
            }
            Self::Malformed(_) | Self::Closed(_) | Self::Unusable(_) => Some("response"),
            Self::UploadTimeout(_) | Self::UploadBroken(_) | Self::LengthRequired => None,
            Self::QueueTimeout(_) | Self::QueueFull(_) | Self::NotChecked(_) => None,
        }
    }

    /// Whether the request was never sent, for lack of a place in the queue or a file descriptor.
    pub(crate) fn is_overload(&self) -> bool {
        match self {
            Self::Connect { cause, .. } => {
                matches!(Errno::from_io_error(cause), Some(Errno::MFILE | Errno::NFILE))
            }
            _ => matches!(self, Self::QueueTimeout(_) | Self::QueueFull(_)),
        }
    }
}
