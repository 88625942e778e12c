//! Values that a policy file writes as text. Each checks itself, and words its error "fault; remedy".

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use http::StatusCode;
use serde::de::{Error, Visitor};
use url::Url;

use crate::engine::url::host::{Authority, default_port};

/// Parses inside the serde visitor, so that an error points at the value even within a list.
pub(crate) struct FromText<T>(pub(crate) &'static str, pub(crate) PhantomData<T>);

impl<T: FromStr<Err = String>> Visitor<'_> for FromText<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        text.trim().parse().map_err(E::custom)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

/// Makes a `FromStr` type readable from the file, and describes it to the JSON Schema.
macro_rules! text_value {
    ($type:ty, $expecting:literal) => {
        text_value!($type, $expecting, { "type": "string" });
    };
    ($type:ty, $expecting:literal, $schema:tt) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                input.deserialize_any($crate::engine::policy::values::FromText($expecting, std::marker::PhantomData))
            }
        }

        #[cfg(feature = "cli")]
        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use text_value;

pub(super) const YEAR: Duration = Duration::from_secs(365 * 86_400);
/// Ten years, which can be added to any instant without overflow.
const MAX_SPAN: Duration = Duration::from_secs(10 * 366 * 86_400);
const MAX_SIZE: u64 = 1 << 30;

/// A length of time, which may be zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Age(pub(crate) Duration);
text_value!(Age, "a time in quotes, such as \"1h\"");

impl FromStr for Age {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Any case works, except that a lone `M` could be minutes or months.
        let spelled = if text.ends_with('M') { "" } else { &text.to_ascii_lowercase() };
        match humantime::parse_duration(spelled) {
            Ok(span) if span <= MAX_SPAN => Ok(Self(span)),
            Ok(_) => Err(format!("{text:?} is over ten years; use a shorter time")),
            Err(_) => Err(format!(
                "{text:?} is not a time; write a number and a unit, such as \"500ms\", \"5s\", \"10m\", \"1h\" or \"365d\""
            )),
        }
    }
}

/// A time limit above zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait(pub(crate) Duration);
text_value!(Wait, "a time in quotes, such as \"5s\"");

impl FromStr for Wait {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse()? {
            Age(Duration::ZERO) => {
                Err("nothing can finish in no time; use a time above zero".into())
            }
            Age(span) => Ok(Self(span)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Size(pub(crate) usize);
text_value!(Size, "a size, such as \"1MiB\"", { "type": ["string", "integer"] });

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = text.parse::<bytesize::ByteSize>().map(|size| size.as_u64());
        let bytes = bytes.map_err(|_| {
            format!("{text:?} is not a size; write bytes, or \"64KiB\" or \"1MiB\"")
        })?;
        match usize::try_from(bytes) {
            Ok(size) if (1..=MAX_SIZE).contains(&bytes) => Ok(Self(size)),
            _ => Err(format!("{text:?} is out of range; use a size from 1 byte to \"1GiB\"")),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RedirectStatus(pub(crate) StatusCode);
text_value!(RedirectStatus, "301, 302, 307 or 308", { "enum": [301, 302, 307, 308] });

impl FromStr for RedirectStatus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<StatusCode>() {
            Ok(status) if matches!(status.as_u16(), 301 | 302 | 307 | 308) => Ok(Self(status)),
            _ => Err(format!("{text} is not a redirect status; use 301, 302, 307 or 308")),
        }
    }
}

/// A scheme, host and port, and nothing more.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BaseUrl {
    pub(crate) https: bool,
    pub(crate) host: String,
    pub(crate) port: u16,
}
text_value!(BaseUrl, "a URL in quotes, such as \"https://www.example.com\"");

impl FromStr for BaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let remedy =
            "write a scheme, a host and at most a port, such as \"https://www.example.com\"";
        let fault = |fault: &dyn fmt::Display| format!("{text:?} {fault}; {remedy}");
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err(fault(&"does not start with http:// or https://"));
        }
        let url =
            Url::parse(text).map_err(|cause| fault(&format_args!("is not a URL ({cause})")))?;
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err(fault(&"has a path, query or fragment"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(format!("the URL has a user name or password; {remedy}"));
        }
        let host = Authority::parse(url.host_str().unwrap_or_default())
            .map_err(|cause| fault(&format_args!("is not usable ({cause})")))?;
        let https = url.scheme() == "https";
        match url.port().unwrap_or(default_port(https)) {
            0 => Err(fault(&"has port 0")),
            port => Ok(Self { https, host: host.host.into_owned(), port }),
        }
    }
}

impl BaseUrl {
    pub(crate) fn scheme(&self) -> &'static str {
        if self.https { "https" } else { "http" }
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.host)?;
        if self.port == default_port(self.https) { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

/// Where an origin listens.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Tcp(BaseUrl),
    Unix(std::path::PathBuf),
}
text_value!(Address, "a URL in quotes, such as \"http://127.0.0.1:8080\"");

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix("unix:") {
            Some("") => Err("the socket has no path; write \"unix:/run/site.sock\"".into()),
            Some(path) => Ok(Self::Unix(path.into())),
            None => text.parse().map(Self::Tcp),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(url) => url.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

/// A host, or with `*.` every host below it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostPattern {
    pub(crate) name: String,
    pub(crate) wildcard: bool,
}
text_value!(HostPattern, "a host in quotes, such as \"example.com\"");

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let remedy = "write the host alone, such as \"example.com\" or \"*.example.com\"";
        let below = text.strip_prefix("*.");
        match Authority::parse(below.unwrap_or(text)) {
            _ if text.contains('/') => Err(format!("{text:?} is a URL, not a host; {remedy}")),
            Ok(Authority { port: Some(_), .. }) => Err(format!("{text:?} has a port; {remedy}")),
            Ok(parsed) => Ok(Self { name: parsed.host.into_owned(), wildcard: below.is_some() }),
            Err(cause) => Err(format!("{text:?} is not a host ({cause}); {remedy}")),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.wildcard { "*." } else { "" }, self.name)
    }
}

/// One path segment, normalized.
#[derive(Clone, Debug)]
pub(crate) struct FileName(pub(crate) String);
text_value!(FileName, "a file name in quotes, such as \"index.html\"");

impl FromStr for FileName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim_matches('.').is_empty() || text.contains(['/', '?', '#', '*']) {
            return Err(format!(
                "{text:?} is not a file name; write the name alone, such as \"index.html\""
            ));
        }
        Ok(Self(crate::engine::url::path::normalize(text).into_owned()))
    }
}
