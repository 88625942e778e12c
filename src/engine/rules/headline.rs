//! What each rule means, in words that are true of all its findings and need no knowledge of HTML.

/// Takes the rule's name, since a newer canonry may have stored rules that this one does not know.
pub(crate) fn headline(rule: &str) -> &str {
    match rule {
        "META-OUTSIDE-HEAD" => "tags for search engines land outside the page's head",
        "CANONICAL-CONFLICT" => "the page names more than one canonical URL",
        "CANONICAL-INVALID" => "the canonical is not a usable URL",
        "CANONICAL-IGNORED-ATTRIBUTE" => "an attribute makes Google ignore the canonical",
        "CANONICAL-TARGET-BROKEN" => {
            "the canonical names a URL that is broken or hidden from search"
        }
        "ORIGIN-REDIRECT-LOOP" => "redirects lead in a circle",
        "SITE-NOINDEX" => "the site tells search engines to stay away",
        "SITEMAP-INVALID" => "a sitemap cannot be read",
        "CANONICAL-REDIRECTS" => "the canonical names a URL that redirects",
        "CANONICAL-CHAIN" => "the canonical names a page that names yet another",
        "CANONICAL-OTHER-HOST" => "the canonical names another site",
        "CANONICAL-MISSING" => "the page names no canonical URL",
        "CANONICAL-HOME" => "the canonical names the home page",
        "REDIRECT-CHAIN" => "a URL takes several redirects",
        "SITEMAP-REDIRECTS" => "the sitemap lists a URL that redirects",
        "SITEMAP-NOT-CANONICAL" => "the sitemap lists a URL that asks not to be indexed",
        "NOINDEX-APPEARED" => "the page has newly been hidden from search",
        "PAGE-LOST" => "a page that could be found is now missing",
        "PAGE-ERROR" => "a page that could be found keeps answering with a server error",
        "CANONICAL-CHANGED" => "the page has newly named another URL as its canonical",
        "ROBOTS-BLOCKED" => "robots.txt forbids the page to Google",
        "MAP-TARGET-BROKEN" => "a row of the redirect map leads to an error",
        "MAP-HIDES-PAGE" => "a row of the redirect map hides a page",
        "MAP-NOT-APPLIED" => "the site does not do what a row of the redirect map says",
        "VARIANT-SERVED" => "another spelling of a page's URL shows the page too",
        "HREFLANG-INVALID" => "the list of translations has a wrong language code",
        "HREFLANG-TARGET" => "a translation's URL redirects, is broken or cannot be indexed",
        "HREFLANG-NO-RETURN" => "a translation does not point back to the page",
        "DUPLICATE-CONTENT" => "several URLs show the same content",
        "LINK-REDIRECTS" => "a link leads to a redirect",
        "LINK-BROKEN" => "a link leads to an error",
        "CANONICAL-NOINDEX" => "the page is hidden from search, yet names another as canonical",
        "CANONICAL-RELATIVE" => "the canonical is not a full URL",
        "CANONICAL-FRAGMENT" => "the canonical has a # part",
        "CANONICAL-DUPLICATE" => "the canonical tag is repeated",
        "OG-URL-MISMATCH" => "the URL for sharing differs from the canonical",
        "HEAD-CLOSED-EARLY" => {
            "tags for sharing, icons or verification land outside the page's head"
        }
        "HEAD-NEEDS-SCRIPTING" => "without scripts, tags land outside the page's head",
        "PAGE-UNCHECKED" => "the page could not be fully checked",
        "CANONICAL-OTHER-PAGE" => "the canonical names another page of the site",
        "URL-NOT-PLAIN" => "the URL has capitals or escapes",
        unknown => unknown,
    }
}

#[cfg(test)]
mod tests {
    use crate::engine::finding::RuleId;

    #[test]
    fn every_rule_has_one() {
        for rule in RuleId::ALL {
            assert_ne!(super::headline(rule.name()), rule.name());
        }
    }
}
