//! The `Sitemap:` lines of a robots.txt.

use url::Url;

use super::spelling::{Syntax, Urls};
use crate::engine::markup::robots::{Key, record};
use crate::engine::markup::splice::Edit;
use crate::engine::policy::{Policy, Respell};

/// `url` is the file's address. The file is small, so it is edited whole.
pub(crate) fn robots_edits(file: &[u8], policy: &Policy, url: Url) -> Vec<Edit> {
    let urls = Urls { policy: policy.clone(), base: url, charset: encoding_rs::UTF_8 };
    let mut line_end = 0;
    let edits = file.split_inclusive(|byte| b"\r\n".contains(byte)).filter_map(|line| {
        line_end += line.len();
        let (_, value) = record(line).filter(|(key, _)| *key == Key::Sitemap)?;
        let start = line_end - line.len() + value.start;
        let raw = line[value].split(u8::is_ascii_whitespace).next()?;
        let bytes = urls.rewrite(raw, Syntax::Plain, Respell::Page)?;
        Some(Edit { range: start..start + raw.len(), bytes: bytes.into() })
    });
    edits.collect()
}
