//! The rules that need facts about several URLs. The store applies them, except for those
//! about links and equal content, which only a whole crawl can apply.

pub(super) mod canonical_chain;
pub(super) mod canonical_changed;
pub(super) mod canonical_target_broken;
pub(super) mod duplicate_content;
pub(super) mod hreflang_no_return;
pub(super) mod hreflang_target;
pub(super) mod link_broken;
pub(super) mod link_redirects;
pub(super) mod map_hides_page;
pub(super) mod map_not_applied;
pub(super) mod map_target_broken;
pub(super) mod noindex_appeared;
pub(crate) mod origin_redirect_loop;
pub(super) mod page_error;
pub(super) mod page_lost;
pub(super) mod redirect_chain;
pub(super) mod relations;
pub(super) mod robots_blocked;
pub(crate) mod robots_unavailable;
pub(super) mod route;
pub(super) mod seen;
pub(super) mod sitemap_not_canonical;
pub(super) mod sitemap_redirects;
#[cfg(test)]
mod tests;
pub(super) mod variant_served;

pub(crate) use map_not_applied::TriedRow;
pub(crate) use noindex_appeared::LIFETIME as NOINDEX_LIFETIME;
pub(crate) use relations::{InMap, Past, Relations, hreflang_culprit};
pub(crate) use route::{End, Route};
pub(crate) use seen::{
    REFRESH, Seen, alternate_keys, has_persisted, is_gone, is_success, is_telling, target_of,
};
pub(crate) use sitemap_not_canonical::NOINDEX as LISTED_NOINDEX;
pub(crate) use variant_served::Variant;
