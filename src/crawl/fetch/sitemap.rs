//! Sitemaps and sitemap indexes: XML, RSS, Atom or one URL a line, gzipped or not.

use std::collections::{HashSet, VecDeque};

use url::Url;

use super::fetcher::FetchError;
use super::site::RemoteSite;
use crate::engine::finding::Finding;
use crate::engine::input::decode;
use crate::engine::markup::coding::{self, Coding};
use crate::engine::markup::xml::{Link, Reader, Role, State, Visitor};
pub(crate) use crate::engine::page::MAX_SITEMAP as MAX_BYTES;
use crate::engine::rules::check_sitemap;

/// How many files are read for one site.
const MAX_FILES: usize = 5000;
/// Where to look when robots.txt names no sitemap.
const USUAL_PLACES: [&str; 3] = ["/sitemap.xml", "/sitemap_index.xml", "/wp-sitemap.xml"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum SitemapError {
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error("it answers {0}")]
    Status(http::StatusCode),
    #[error("it redirects in a circle or to another site")]
    Astray,
    #[error("it cannot be unpacked: {0}")]
    Packing(String),
    #[error("its XML is nested too deeply, or one tag or text in it is over 2 MiB")]
    TooComplex,
    #[error(
        "it is not a sitemap: it has neither <urlset>, <sitemapindex>, <rss>, <feed> nor one URL a line"
    )]
    Other,
    #[error("the site has more than {MAX_FILES} sitemaps")]
    TooMany,
}

/// The URLs of one file, as written.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Sitemap {
    pub(crate) pages: Vec<String>,
    pub(crate) sitemaps: Vec<String>,
    /// `SITEMAP-INVALID`. The lists then hold what could be read in spite of the fault.
    pub(crate) finding: Option<Finding>,
}

impl Visitor for Sitemap {
    fn link(&mut self, link: Link<'_>, _: bool) {
        match link.role {
            Role::Page => self.pages.push(link.text().into_owned()),
            Role::Sitemap => self.sitemaps.push(link.text().into_owned()),
            Role::Stylesheet | Role::Other => {}
        }
    }
}

impl Sitemap {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, SitemapError> {
        let text = if bytes.starts_with(&[0x1F, 0x8B]) {
            let unpacked = coding::decode_all(Coding::Gzip, bytes, MAX_BYTES);
            decode(&unpacked.map_err(|cause| SitemapError::Packing(cause.to_string()))?)
        } else {
            decode(bytes)
        };
        let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty());
        match lines().next() {
            Some(first) if super::list::is_url(first) => {
                Ok(Self { pages: lines().map(str::to_owned).collect(), ..Self::default() })
            }
            _ => Self::parse_xml(&text),
        }
    }

    fn parse_xml(text: &str) -> Result<Self, SitemapError> {
        let (mut reader, mut sitemap) = (Reader::new(true), Self::default());
        reader.push(text.as_bytes(), &mut sitemap);
        reader.finish(&mut sitemap);
        sitemap.finding = check_sitemap(&reader);
        match (reader.outline.format, &sitemap.finding) {
            (None, None) => Err(SitemapError::Other),
            (Some(_), None) if reader.outline.state != State::Judged => {
                Err(SitemapError::TooComplex)
            }
            _ => Ok(sitemap),
        }
    }

    async fn fetch(site: &RemoteSite, url: &Url) -> Result<Self, SitemapError> {
        match site.download(url, MAX_BYTES).await? {
            Some(response) if response.status().is_success() => Self::parse(response.body()),
            Some(response) => Err(SitemapError::Status(response.status())),
            None => Err(SitemapError::Astray),
        }
    }
}

/// Reads a site's sitemaps one by one, following indexes.
#[derive(Default)]
pub(crate) struct Walk {
    queue: VecDeque<Url>,
    /// Tried in turn until one is a sitemap.
    guesses: VecDeque<Url>,
    known: HashSet<Url>,
    /// Sitemaps that were named but not read, since they are not on this site.
    pub(crate) foreign: Vec<String>,
    /// The sitemaps read so far that are not well-formed.
    pub(crate) invalid: Vec<(Url, Finding)>,
}

impl Walk {
    /// Adds sitemaps by their URLs, which may be relative to `base`.
    pub(crate) fn add(&mut self, site: &RemoteSite, base: &Url, urls: &[String]) {
        for written in urls {
            match base.join(written).ok().and_then(|url| site.adopt(url)) {
                Some(url) if self.known.len() > MAX_FILES || !self.known.insert(url.clone()) => {}
                Some(url) => self.queue.push_back(url),
                None => self.foreign.push(written.clone()),
            }
        }
    }

    /// Adds the sitemaps that robots.txt names, or else looks in the usual places.
    pub(crate) fn discover(&mut self, site: &RemoteSite, home: &Url, named: &[String]) {
        self.add(site, home, named);
        if self.queue.is_empty() {
            self.guesses.extend(USUAL_PLACES.iter().filter_map(|path| home.join(path).ok()));
        }
    }

    /// The next sitemap and the pages that it lists.
    pub(crate) async fn next(
        &mut self,
        site: &RemoteSite,
    ) -> Option<(Url, Result<Vec<String>, SitemapError>)> {
        let (url, read) = match self.queue.pop_front() {
            Some(url) if self.known.len() > MAX_FILES && self.queue.is_empty() => {
                (url, Err(SitemapError::TooMany))
            }
            Some(url) => (url.clone(), Sitemap::fetch(site, &url).await),
            None => self.guess(site).await?,
        };
        let pages = read.map(|sitemap| {
            self.add(site, &url, &sitemap.sitemaps);
            self.invalid.extend(sitemap.finding.map(|finding| (url.clone(), finding)));
            sitemap.pages
        });
        Some((url, pages))
    }

    async fn guess(&mut self, site: &RemoteSite) -> Option<(Url, Result<Sitemap, SitemapError>)> {
        loop {
            let url = self.guesses.pop_front()?;
            match Sitemap::fetch(site, &url).await {
                Err(SitemapError::Status(_) | SitemapError::Astray | SitemapError::Other) => {}
                read => {
                    self.guesses.clear();
                    self.known.insert(url.clone());
                    return Some((url, read));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const XML: &str = "\n<?xml version='1.0'?><urlset xmlns:image='i'>
        <url><loc> https://a.test/?a=1&amp;b=&#50; </loc>
            <image:image><image:loc>https://a.test/i.png</image:loc></image:image></url>
        <url><loc><![CDATA[https://a.test/ñ]]></loc></url>
        <url><loc>https://a.test/?bare=1&copy=2</loc></url></urlset>";

    #[test]
    fn entries_are_read_however_the_file_is_saved() {
        let pages =
            ["https://a.test/?a=1&b=2", "https://a.test/ñ", "https://a.test/?bare=1&copy=2"];
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(XML.as_bytes()).unwrap();
        let utf16 = "\u{FEFF}".encode_utf16().chain(XML.encode_utf16()).flat_map(u16::to_le_bytes);
        let files =
            [XML.into(), gzip.finish().unwrap(), utf16.collect(), pages.join("\r\n").into()];
        for file in files {
            assert_eq!(Sitemap::parse(&file).unwrap().pages, pages);
        }
    }

    #[test]
    fn an_index_lists_sitemaps() {
        let xml = "<s:sitemapindex><s:sitemap><s:loc>/1.xml</s:loc></s:sitemap></s:sitemapindex>";
        let expected = Sitemap { sitemaps: vec!["/1.xml".into()], ..Sitemap::default() };
        assert_eq!(Sitemap::parse(xml.as_bytes()).unwrap(), expected);
        assert_eq!(Sitemap::parse(b"<urlset/>").unwrap(), Sitemap::default());
    }

    #[test]
    fn a_feed_lists_its_entries() {
        for feed in [
            "<rss><channel><link>https://a.test/</link><item><link>https://a.test/1</link></item></channel></rss>",
            "<feed><link href='https://a.test/'/><entry><link href='https://a.test/1'/></entry></feed>",
        ] {
            let expected = Sitemap { pages: vec!["https://a.test/1".into()], ..Sitemap::default() };
            assert_eq!(Sitemap::parse(feed.as_bytes()).unwrap(), expected);
        }
    }

    #[test]
    fn a_fault_is_a_finding_and_hides_no_url_that_can_be_read() {
        let entry = "<url><loc>https://a.test/</loc></url>";
        for (xml, fault) in [
            (
                format!("Warning: x in /a.php on line 3\n<urlset>{entry}</urlset>"),
                "\"Warning: x in /a.php",
            ),
            (format!("<urlset>\n{entry}"), "line 2 has an error: the file is cut short"),
        ] {
            let sitemap = Sitemap::parse(xml.as_bytes()).unwrap();
            assert_eq!(sitemap.pages, ["https://a.test/"]);
            assert!(sitemap.finding.unwrap().message.contains(fault), "{fault}");
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        let cases: [(&[u8], &str); 3] = [
            (b"", "not a sitemap"),
            (b"<!doctype html><html><p>Not found", "not a sitemap"),
            (b"\x1F\x8Bjunk", "cannot be unpacked"),
        ];
        for (file, cause) in cases {
            let error = Sitemap::parse(file).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
