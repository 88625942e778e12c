//! Tells whether a redirect's target was chosen by the map's author or by the request.

use super::follow::Follow;
use crate::engine::policy::compiled::Policy;
use crate::engine::policy::target::Target;
use crate::engine::policy::trace::Recorder;

impl Policy {
    /// Whether a row copies part of this URL into its target, as `/blog/*,/news/*` does. Any visitor
    /// can make such a row lead to a URL that never existed.
    pub(crate) fn fills_in_target(&self, target: Target<'_>) -> bool {
        let Some(map) = self.0.map.as_deref() else { return false };
        let url = self.settle(target.path, target.query, &mut Recorder(None));
        let walk = |follow| self.follow_map(target, self.host(), &url, follow, &mut Recorder(None));
        let chain = walk(Follow::All).or_else(|| walk(Follow::Missing));
        let mut rows = chain.iter().flat_map(|it| &it.rows).map(|&id| map.row(id));
        // A stored target is ASCII, except for the characters that stand for captured text.
        rows.any(|row| !row.to.is_ascii())
    }
}
