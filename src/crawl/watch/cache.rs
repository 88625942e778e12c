//! Copies of responses that have a validator, so that a round can ask only whether they have changed.
//!
//! After a 304 the copy is checked again like a fresh response, so a round still has the page's links.
//! Each copy is one file: its fields as a line of JSON, then its body as it came. Any may be deleted
//! at any time, so a failure here only costs a download. Every call blocks.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http::header::{
    CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, DATE, ETAG, IF_MODIFIED_SINCE,
    IF_NONE_MATCH, LAST_MODIFIED, SET_COOKIE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use url::Url;

use super::bodies;
use crate::config::digest;
use crate::layer::scheme::list;

const MAX_COPY_BYTES: usize = 1 << 20;
const MAX_BYTES: u64 = 256 << 20;
/// Some servers answer 304 although a page has changed, so no copy is trusted for longer.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) struct Cache {
    folder: PathBuf,
    /// The size of the folder at the last sweep, and of all that was written since.
    used: AtomicU64,
}

pub(super) struct Kept {
    headers: HeaderMap,
    body: Bytes,
}

impl Cache {
    pub(super) fn beside(database: &Path) -> Self {
        Self { folder: database.with_added_extension("cache"), used: AtomicU64::new(0) }
    }

    pub(super) fn get(&self, url: &Url) -> Option<Kept> {
        let file = bodies::hold(fs::read(self.path(url)).ok()?)?;
        let end = memchr::memchr(b'\n', &file)?;
        let fields: Vec<(String, String)> = serde_json::from_slice(&file[..end]).ok()?;
        let parse = |(name, value): (String, String)| {
            Some((name.parse::<HeaderName>().ok()?, value.parse::<HeaderValue>().ok()?))
        };
        let headers = fields.into_iter().map(parse).collect::<Option<_>>()?;
        Some(Kept { headers, body: file.slice(end + 1..) })
    }

    /// Replaces the URL's copy by this response, or by nothing if that is not worth keeping.
    pub(super) fn put(&self, url: &Url, status: StatusCode, headers: &HeaderMap, body: &[u8]) {
        let _ = fs::remove_file(self.path(url));
        let has_room = body.len() <= MAX_COPY_BYTES && self.used.load(Relaxed) < MAX_BYTES;
        if has_room && is_worth_keeping(status, headers) {
            let _ = self.write(url, headers, body);
        }
    }

    /// Removes the copies that are too old, and measures the others.
    pub(super) fn sweep(&self) {
        let mut used = 0;
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let Ok(facts) = file.metadata() else { continue };
            let age = facts.modified().ok().and_then(|at| at.elapsed().ok());
            if age.is_none_or(|age| age < LIFETIME) || fs::remove_file(file.path()).is_err() {
                used += facts.len();
            }
        }
        self.used.store(used, Relaxed);
    }

    fn write(&self, url: &Url, headers: &HeaderMap, body: &[u8]) -> io::Result<()> {
        let kept = headers.iter().filter(|(name, _)| ![SET_COOKIE, DATE].contains(name));
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let fields = Vec::from_iter(kept.map(|(name, value)| (name.as_str(), text(value))));
        let contents = [serde_json::to_vec(&fields)?.as_slice(), b"\n", body].concat();
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&contents)?;
        self.used.fetch_add(contents.len() as u64, Relaxed);
        file.persist(self.path(url)).map(drop).map_err(Into::into)
    }

    fn path(&self, url: &Url) -> PathBuf {
        self.folder.join(digest(url.as_str()))
    }
}

impl Kept {
    /// Makes a request conditional on this copy being out of date.
    pub(super) fn add_conditions(&self, request: &mut HeaderMap) {
        for (validator, condition) in [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)] {
            if let Some(value) = self.headers.get(validator) {
                request.insert(condition, value.clone());
            }
        }
    }

    /// The response that a 304 with these fields stands for (RFC 9111, 3.2).
    pub(super) fn confirmed_by(mut self, mut fields: HeaderMap) -> Response<Bytes> {
        for about_the_body in [CONTENT_LENGTH, CONTENT_ENCODING, CONTENT_TYPE] {
            fields.remove(about_the_body);
        }
        self.headers.extend(fields);
        let mut response = Response::new(self.body);
        *response.headers_mut() = self.headers;
        response
    }
}

fn is_worth_keeping(status: StatusCode, headers: &HeaderMap) -> bool {
    let mut directives = headers.get_all(CACHE_CONTROL).iter().flat_map(list);
    // A file that was changed in this very second may change again under the same date.
    let has_validator = match headers.get(LAST_MODIFIED) {
        Some(modified) => headers.get(DATE) != Some(modified),
        None => headers.contains_key(ETAG),
    };
    status == StatusCode::OK
        && has_validator
        && !directives.any(|it| it.eq_ignore_ascii_case("no-store"))
        // A 304 cannot say that this field is gone.
        && !headers.contains_key("x-robots-tag")
}
