//! A page shaped like a WordPress archive: dense with tags, and about a fifth the size in gzip.

pub(crate) const TAG: &str = r#"<link rel="canonical" href="https://www.example.test/page/" />"#;

/// Made-up words, a few of them common and most rare.
struct Words(u64);

impl Words {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) % bound
    }

    fn take(&mut self, count: usize, separator: &str) -> String {
        let word = |_| {
            let bound = 2 << self.below(11);
            let mut letters = Words(self.below(bound));
            let syllable = |letters: &mut Words| {
                [
                    b"bcdfghlmnprstvw"[letters.below(15) as usize],
                    b"aeiou"[letters.below(5) as usize],
                ]
            };
            (0..=letters.below(4)).flat_map(|_| syllable(&mut letters)).map(char::from).collect()
        };
        (0..count).map(word).collect::<Vec<String>>().join(separator)
    }

    fn head_block(&mut self) -> String {
        let (slug, version) = (self.take(2, "-"), self.below(900));
        let assets = format!("https://www.example.test/wp-content/plugins/{slug}");
        let rule = |_| {
            format!(".block-{}>a{{color:#{:06x};margin:0}}", self.take(1, ""), self.below(1 << 24))
        };
        let rules: String = (0..8).map(rule).collect();
        let (label, words) = (self.take(4, " "), self.take(18, "</b> <b>"));
        format!(
            "<!-- {slug} {version} -->\n<meta property=\"article:tag\" content=\"{label}\" />\n\
             <meta name=\"{slug}\" content=\"{label}\" />\n\
             <link rel='stylesheet' id='{slug}-css' href='{assets}/style.css?ver={version}' media='all' />\n\
             <link rel=\"preload\" href=\"{assets}/font.woff2\" as=\"font\" crossorigin>\n\
             <style id='{slug}-inline-css'>{rules}</style>\n\
             <script id=\"{slug}-js-extra\">var label = \"<b>{words}</b>\";</script>\n\
             <script src=\"{assets}/app.min.js?ver={version}\" defer></script>\n"
        )
    }

    fn article(&mut self) -> String {
        let (id, slug, title) = (self.below(9000), self.take(3, "-"), self.take(6, " "));
        let tag = |_| {
            format!(
                "<li class=\"tag\"><a href=\"/tag/{0}/\"><span>{0}</span></a></li>",
                self.take(2, "-")
            )
        };
        let tags: String = (0..5).map(tag).collect();
        let text: String = (0..3)
            .map(|_| format!("<p>{} <em>{}</em>.</p>\n", self.take(30, " "), self.take(3, " ")))
            .collect();
        format!(
            "<article id=\"post-{id}\" class=\"post-{id} post type-post hentry\"><header>\
             <h2 class=\"entry-title\"><a href=\"https://www.example.test/{slug}/\">{title}</a></h2></header>\n\
             <figure><img src=\"/wp-content/uploads/{slug}.jpg\" width=\"640\" height=\"427\" loading=\"lazy\"></figure>\n\
             <div class=\"entry-content\">{text}</div><footer><ul>{tags}</ul>\
             <svg viewBox=\"0 0 24 24\"><title>Share</title><path d=\"M4 12h16\"/></svg></footer></article>\n"
        )
    }
}

/// A page with no canonical tag, a head of about `head` bytes, and about `body` bytes after it.
pub(crate) fn page(head: usize, body: usize) -> String {
    let mut words = Words(1);
    let mut html = "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"UTF-8\">\n<title>Archive</title>\n".to_owned();
    while html.len() < head {
        html += &words.head_block();
    }
    html += "</head>\n<body class=\"blog\">\n";
    while html.len() < head + body {
        html += &words.article();
    }
    html + "</body>\n</html>\n"
}
