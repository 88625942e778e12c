//! Asks again without `Range` when the origin answers with part of a page that may be edited. Edits
//! shift the page's bytes, so the origin's range would not fit the page that visitors get.

use http::header::RANGE;
use http::request::Parts;
use http::{Response, StatusCode};

use super::forward::Forward;
use crate::engine::page::WholeIfEditable;
use crate::proxy::client::{ClientError, OriginBody};

pub(super) fn is_partial(status: StatusCode) -> bool {
    matches!(status, StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE)
}

/// `part` is the origin's 206 or 416 in answer to `head`.
pub(super) async fn whole_if_editable(
    forward: &Forward,
    mut head: Parts,
    part: Response<OriginBody>,
) -> Result<Response<OriginBody>, ClientError> {
    let Some(&wish) = head.extensions.get::<WholeIfEditable>() else { return Ok(part) };
    let fallback = match wish.applies(&head.uri, part.status(), part.headers()) {
        Some(false) => return Ok(part),
        Some(true) => {
            drop(part);
            None
        }
        None => Some(part),
    };
    head.headers.remove(RANGE);
    let whole = forward.send(&head, None).await?;
    let is_editable = whole.status() == StatusCode::OK
        && wish.applies(&head.uri, whole.status(), whole.headers()) == Some(true);
    Ok(fallback.filter(|_| !is_editable).unwrap_or(whole))
}
