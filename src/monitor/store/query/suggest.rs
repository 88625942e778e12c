//! Asks the matcher which known page a missing URL meant. In doubt there is no suggestion, since
//! a wrong redirect is cached by browsers.

use std::collections::HashMap;

use super::known::KnownPage;
use crate::engine::matching::{Index, Page};
use crate::engine::url::path_of;

/// WordPress adds these to the URL of any page, so they say nothing about which one is meant.
const ENDPOINTS: [&str; 6] = ["feed", "embed", "amp", "trackback", "page", "print"];

/// The known pages of each site.
pub(super) struct Suggestions(HashMap<String, Index>);

impl Suggestions {
    pub(super) fn among(known: Vec<KnownPage>) -> Self {
        let mut sites = HashMap::<String, Vec<Page>>::new();
        for page in
            known.into_iter().filter(|it| !it.url.contains(['?', '*']) && !is_endpoint(&it.url))
        {
            sites.entry(page.site).or_default().push(Page::new(page.url, &page.title, ""));
        }
        Self(sites.into_iter().map(|(site, pages)| (site, Index::new(pages))).collect())
    }

    /// `title` is the one that the missing page had, or else empty.
    pub(super) fn suggest(&self, site: &str, missing: &str, title: &str) -> Option<&str> {
        let path = Some(path_of(missing)).filter(|_| !is_endpoint(missing))?;
        // With the same path, only the query is at fault.
        self.0.get(site)?.suggest(path, title).filter(|page| path_of(page) != path)
    }
}

/// Whether a URL ends in an endpoint, or in a number such as that of a page in a list.
fn is_endpoint(url: &str) -> bool {
    path_of(url).rsplit('/').find(|it| !it.is_empty()).is_some_and(|last| {
        last.bytes().all(|it| it.is_ascii_digit())
            || ENDPOINTS.iter().any(|it| it.eq_ignore_ascii_case(last))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_suggested_only_when_it_is_the_plain_choice() {
        let known =
            "/hello-world/ /en/contact/ /es/contact/ /cat/ /report-2024/ /ni%C3%B1o/ /page/2/
                     /red-shirt/ /red-skirt/ /config/ /a/feed/ /search/?q=1";
        let page = |path| KnownPage {
            site: "a".into(),
            url: format!("https://a.test{path}"),
            title: String::new(),
        };
        let slugs = Suggestions::among(known.split_whitespace().map(page).collect());
        let cases = [
            ("/2019/05/hello-world.html", Some("/hello-world/")),
            ("/blog/Hello_World/index.php", Some("/hello-world/")),
            ("/hello-wrold/", Some("/hello-world/")),
            ("/ello-world).", Some("/hello-world/")),
            ("/old/NI%c3%91O", Some("/ni%C3%B1o/")),
            ("/contact/", None),
            ("/car/", None),
            ("/report-2023/", None),
            ("/archive/2/", None),
            ("/red-sirt/", None),
            ("/hello-world.jpg", None),
            ("/hello-world/?page=9", None),
            ("/b/feed/", None),
            ("/old/search", None),
            ("/", None),
        ];
        for (missing, expected) in cases {
            let found = slugs.suggest("a", &format!("https://a.test{missing}"), "");
            assert_eq!(found.map(path_of), expected, "{missing}");
        }
    }
}
