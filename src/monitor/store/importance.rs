//! Why a URL that is not found matters. The bits are stored, and their sum ranks the list.

pub(super) const WAS_PAGE: u8 = 4;
/// One of the site's own pages links to it, or a sitemap lists it.
pub(super) const IS_LINKED: u8 = 2;
/// A search engine asks for it.
pub(super) const IS_SEARCHED: u8 = 1;
