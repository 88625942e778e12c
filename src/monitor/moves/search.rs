//! Looks for one page at the origin: by its identity first, and then by its content.

use futures_util::future::{join, join_all};

use super::proof::{has_same_content, has_same_identity, is_same_object};
use super::visit::{Seen, rest_link, visit};
use crate::engine::matching::Fingerprint;
use crate::engine::url::path::has_capitals;
use crate::engine::url::{key, path_of, tail};
use crate::monitor::store::{Likeness, Namesake, Whereabouts};
use crate::proxy::Forward;

/// How many URLs are asked for on the way from a link to its page.
const MAX_STEPS: usize = 3;
/// With more pages than this that could be the lost one, none is chosen.
const MAX_CANDIDATES: usize = 4;

pub(super) struct Search<'a> {
    pub(super) origin: &'a Forward,
    pub(super) from: &'a str,
    pub(super) page: &'a Likeness,
    pub(super) sample: Vec<Likeness>,
    pub(super) namesakes: Vec<Namesake>,
}

impl Search<'_> {
    pub(super) async fn run(&self) -> Option<Whereabouts> {
        let link = self.link().await;
        if link.as_ref().is_some_and(|it| key(it) == key(self.from)) {
            return None;
        }
        if let Some(link) = link
            && let Some(found) = self.if_gone(self.by_identity(link)).await
        {
            return Some(found);
        }
        let candidates = self.candidates()?;
        self.if_gone(self.by_content(candidates)).await
    }

    /// A visitor can provoke a 404 with a parameter or a header, so the old URL is asked for again.
    async fn if_gone(
        &self,
        found: impl Future<Output = Option<Whereabouts>>,
    ) -> Option<Whereabouts> {
        let (found, old) = join(found, visit(self.origin, self.from)).await;
        found.filter(|it| key(&it.url) != key(self.from)).filter(|it| match old {
            Seen::Missing => true,
            Seen::Redirect(_) => has_same_identity(self.page, &it.likeness) == Some(true),
            _ => false,
        })
    }

    /// Where WordPress says that the object is now.
    async fn link(&self) -> Option<String> {
        let identity = self.page.identity.as_ref()?;
        if let Some(route) = identity.rest_request()
            && let Some(link) = rest_link(self.origin, &route).await
        {
            return Some(link);
        }
        let short =
            self.origin.policy().on_site(identity.short_request()?.as_bytes(), self.from)?;
        match visit(self.origin, &short).await {
            Seen::Redirect(link) | Seen::Variant(link) => Some(link),
            Seen::Page(_) => Some(short),
            Seen::Missing | Seen::Unclear => None,
        }
    }

    async fn by_identity(&self, link: String) -> Option<Whereabouts> {
        // Page 2 of a list has the identity of page 1.
        if let Some(url) = tail::split(self.from).and_then(|(_, tail)| tail::join(&link, tail))
            && let Seen::Page(likeness) = visit(self.origin, &url).await
            && let Some(found) = self.prove(url, likeness)
        {
            return Some(found);
        }
        let mut url = link;
        for _ in 0..MAX_STEPS {
            match visit(self.origin, &url).await {
                Seen::Page(likeness) => return self.prove(url, likeness),
                Seen::Redirect(next) | Seen::Variant(next) => url = next,
                Seen::Missing | Seen::Unclear => break,
            }
        }
        None
    }

    fn prove(&self, url: String, likeness: Likeness) -> Option<Whereabouts> {
        is_same_object(self.page, &likeness, &self.sample).then_some(Whereabouts {
            url,
            why: "identity",
            likeness,
        })
    }

    /// The namesakes that are worth a visit, if one of them is new.
    fn candidates(&self) -> Option<Vec<&Namesake>> {
        let tail_of =
            |url: &str| tail::split(url).map(|(_, tail)| tail.trim_matches('/').to_owned());
        let may_be_it = |it: &&Namesake| match has_same_identity(self.page, &it.likeness) {
            // WordPress serves a list under any letter case, so a visitor could make up such a URL.
            Some(true) => tail_of(&it.url) == tail_of(self.from) && !has_capitals(path_of(&it.url)),
            _ if self.page.text == Fingerprint::default() => false,
            _ => {
                it.likeness.text == Fingerprint::default()
                    || has_same_content(self.page, &it.likeness)
            }
        };
        let others = self.namesakes.iter().filter(|it| key(&it.url) != key(self.from));
        let candidates: Vec<_> = others.filter(may_be_it).collect();
        (candidates.len() <= MAX_CANDIDATES && candidates.iter().any(|it| it.is_new))
            .then_some(candidates)
    }

    /// The one candidate that is the page. If an older page is just like it too, content proves
    /// nothing.
    async fn by_content(&self, candidates: Vec<&Namesake>) -> Option<Whereabouts> {
        let visits: Vec<_> = candidates.iter().map(|it| visit(self.origin, &it.url)).collect();
        let seen = join_all(visits).await;
        let mut matches = Vec::new();
        for (candidate, seen) in candidates.into_iter().zip(seen) {
            let why = match &seen {
                Seen::Page(it) if is_same_object(self.page, it, &self.sample) => "identity",
                Seen::Page(it) if has_same_content(self.page, it) => "content",
                Seen::Unclear => return None,
                _ => continue,
            };
            if let Seen::Page(likeness) = seen {
                let found = Whereabouts { url: candidate.url.clone(), why, likeness };
                matches.push(candidate.is_new.then_some(found));
            }
        }
        let [only] = <[_; 1]>::try_from(matches).ok()?;
        only
    }
}
