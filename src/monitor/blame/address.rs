//! Follows a wrong canonical URL back through the filters that changed it, to the one that spoiled it.

use url::{Origin, Url};

use super::marks::{Mark, Traced, probably};
use crate::engine::finding::Blame;

/// More filters in a row than any site has.
const MAX_CHANGES: usize = 32;

impl Traced {
    /// Who made `href` wrong as the canonical of `page`. `printer` is who put it into the page.
    pub(super) fn spoiler(
        &self,
        href: &str,
        page: &Url,
        is_wrong: impl Fn(&str) -> bool,
        printer: Option<Blame>,
    ) -> Option<Blame> {
        let (mut url, mut printer) = (href, printer);
        let mut earlier = self.marks_of("url").rev();
        for _ in 0..MAX_CHANGES {
            let Some(change) = earlier.find(|it| after(it) == url && !hook(it).is_empty()) else {
                break;
            };
            url = before(change);
            if url.is_empty() || !is_wrong(url) {
                // A filter of permalinks may have been at work on a link to another page.
                let is_about_page = hook(change).contains("canonical")
                    || Url::parse(url).is_ok_and(|it| it.path().eq_ignore_ascii_case(page.path()));
                return change
                    .blame
                    .clone()
                    .map(|it| if is_about_page { it } else { probably(it) });
            }
            printer = printer.map(probably);
        }
        // The URL may have been built on a site address that was wrong already.
        let foreign = origin(url).filter(|it| *it != page.origin());
        let introduces = |it: &&Mark| origin(after(it)) == foreign && origin(before(it)) != foreign;
        let change = self.marks_of("url").find(|it| foreign.is_some() && introduces(it));
        change.and_then(|it| it.blame.clone()).map(probably).or(printer)
    }

    /// Who changed a URL into one that `is_wanted`.
    pub(super) fn changer(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Blame> {
        let mut changes = self.marks_of("url").filter(|it| !hook(it).is_empty());
        changes.rfind(|it| is_wanted(after(it)))?.blame.clone()
    }
}

fn before(change: &Mark) -> &str {
    change.text(0)
}

fn after(change: &Mark) -> &str {
    change.text(1)
}

/// Empty for the site's address as it is set.
fn hook(change: &Mark) -> &str {
    change.text(2)
}

fn origin(url: &str) -> Option<Origin> {
    Url::parse(url).ok().map(|url| url.origin()).filter(Origin::is_tuple)
}
