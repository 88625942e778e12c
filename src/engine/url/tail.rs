//! What WordPress hangs on the URL of a page, such as `/page/2/` or `/feed/`.

use super::key::path_of;

/// Splits a URL without a query into its page, without the last slash, and its tail.
pub(crate) fn split(url: &str) -> Option<(&str, &str)> {
    let path = Some(path_of(url)).filter(|it| url.ends_with(it) && !url.contains('?'))?;
    let (rest, last) = path.strip_suffix('/').unwrap_or(path).rsplit_once('/')?;
    let page = match (rest.rsplit_once('/'), last) {
        (Some((page, "page")), _) if is_number(last) => page,
        (Some((page, "feed")), "rss2" | "atom" | "rdf" | "rss") => page,
        (_, "feed" | "embed" | "amp") => rest,
        _ if last.strip_prefix("comment-page-").is_some_and(is_number) => rest,
        // A longer number is a year or an id, not a part of a post.
        _ if is_number(last) && last.len() < 4 => rest,
        _ => return None,
    };
    (!page.is_empty()).then(|| url.split_at(url.len() - path.len() + page.len()))
}

/// The URLs on which `url` may hang, each with the tail. If `url` was a page itself, a bare number
/// may be its id, so it hangs on nothing.
pub(crate) fn parents(url: &str, was_page: bool) -> impl Iterator<Item = (String, &str)> {
    let found = split(url).filter(|(_, tail)| !(was_page && is_number(tail.trim_matches('/'))));
    found.into_iter().flat_map(|(page, tail)| [(format!("{page}/"), tail), (page.to_owned(), tail)])
}

/// Hangs `tail`, which may be empty, on another page. A URL with a query cannot have one.
pub(crate) fn join(page: &str, tail: &str) -> Option<String> {
    match tail {
        "" => Some(page.to_owned()),
        _ => (!page.contains('?')).then(|| [page.trim_end_matches('/'), tail].concat()),
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_wordpress_adds_is_a_tail() {
        for (path, tail) in [
            ("/a/page/2/", Some("/page/2/")),
            ("/a/b/12", Some("/12")),
            ("/a/feed/", Some("/feed/")),
            ("/a/feed/atom/", Some("/feed/atom/")),
            ("/a/comment-page-3/", Some("/comment-page-3/")),
            ("/a/2024/", None),
            ("/a/b/", None),
            ("/a/feed/?x=/a/feed/", None),
            ("/page/2/", None),
            ("/feed/", None),
            ("/", None),
            ("", None),
        ] {
            let url = format!("https://a.test{path}");
            assert_eq!(super::split(&url).map(|it| it.1), tail, "{path}");
        }
    }
}
