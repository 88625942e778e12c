//! Answers one question: the origin has said 404 or 410, so what does the visitor get?

use http::{HeaderValue, StatusCode};
use wildmatch::WildMatch;

use super::follow::{Chain, End, Follow, split_alias};
use super::spelling;
use super::table::{Kind, Map, RowRef};
use crate::engine::policy::compiled::Policy;
use crate::engine::policy::target::Target;
use crate::engine::policy::trace::Recorder;
use crate::engine::url::address_of;
use crate::engine::url::host::Authority;

/// What a row with `when = missing` makes of a URL that the origin does not have.
#[derive(Clone, Debug)]
pub(crate) struct Fallback {
    pub(crate) status: StatusCode,
    /// `None` for a 404 or 410.
    pub(crate) location: Option<String>,
    pub(crate) may_fold: bool,
    pub(crate) row: RowRef,
    /// Whether the row names this one URL, so that the owner knows of it already.
    pub(crate) is_literal: bool,
}

impl Fallback {
    /// No cache may keep the answer, since the page may come back, or exist for another visitor.
    pub(crate) const CACHE_CONTROL: HeaderValue = HeaderValue::from_static("private, no-store");

    pub(crate) fn is_due(origin_status: StatusCode) -> bool {
        matches!(origin_status, StatusCode::NOT_FOUND | StatusCode::GONE)
    }
}

impl Policy {
    pub(crate) fn has_missing_rows(&self) -> bool {
        self.0.map.as_ref().is_some_and(|map| map.has_missing_rows)
    }

    /// The answer for a URL of the site once the origin has said that it is missing. `None` leaves
    /// the origin's own.
    pub(crate) fn if_missing(&self, target: Target<'_>) -> Option<Fallback> {
        let map = self.0.map.as_deref().filter(|it| it.has_missing_rows && target.is_navigation)?;
        let host = Authority::parse(target.authority).ok()?.host;
        let url = self.settle(target.path, target.query, &mut Recorder(None));
        let walk = |follow| self.follow_map(target, &host, &url, follow, &mut Recorder(None));
        let Chain { rows, first, end } = walk(Follow::Missing)?;
        let (status, location, may_fold) = match end {
            End::Moved { status, location, may_fold } => (status, Some(location), may_fold),
            End::Gone(status) => (status, None, false),
            End::Loop => return None,
        };
        // The target may be missing too. If rows would then send the visitor on without end, as
        // `/*,/en/*` would, they stop at the first URL that looks like one of their targets.
        if let Some(Chain { mut rows, end: End::Loop, .. }) = walk(Follow::AllMissing) {
            rows.sort_unstable();
            rows.dedup();
            if rows.iter().any(|&id| self.could_lead_to(map, id, &url.path)) {
                return None;
            }
        }
        let is_literal = map.row(*rows.first()?).traits.kind == Kind::Literal;
        let may_fold = may_fold && self.0.fold_params.is_some();
        Some(Fallback { status, location, may_fold, row: first, is_literal })
    }

    /// Whether `path` is a row's target for some captured text.
    fn could_lead_to(&self, map: &Map, id: u32, path: &str) -> bool {
        let key = |path: &str| spelling::key(&spelling::readable(path), true).into_owned();
        let to = map.row(id).to.replace(|letter: char| !letter.is_ascii(), "*");
        let to = split_alias(address_of(&to)).1;
        let shape = WildMatch::new(&key(&self.settle(to, None, &mut Recorder(None)).path));
        let path = key(path);
        shape.matches(&path) || shape.matches(&(path + "/"))
    }
}
