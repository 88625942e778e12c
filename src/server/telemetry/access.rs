//! One line of the access log.

use std::fmt::Display;
use std::io::{self, Write};
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use serde::ser::{SerializeMap, Serializer};

use crate::config::LogFormat;
use crate::engine::policy::Reasons;

pub(crate) struct AccessLine<'a> {
    pub(crate) client: IpAddr,
    pub(crate) method: &'a str,
    pub(crate) url: &'a str,
    pub(crate) protocol: &'static str,
    pub(crate) status: u16,
    /// The size of the body as it was really sent.
    pub(crate) bytes: u64,
    pub(crate) duration: Duration,
    pub(crate) action: &'static str,
    pub(crate) reasons: Reasons,
    pub(crate) location: Option<&'a str>,
    pub(crate) error: Option<&'a str>,
    pub(crate) referrer: Option<&'a str>,
    pub(crate) user_agent: Option<&'a str>,
}

impl AccessLine<'_> {
    pub(crate) fn write(&self, format: LogFormat, out: &mut Vec<u8>) {
        // Writing to a vector cannot fail.
        let _ = match format {
            LogFormat::Text => self.text(out),
            LogFormat::Json => self.json(out).map_err(io::Error::from),
        };
        out.push(b'\n');
    }

    fn text(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let Self { client, method, url, protocol, status, bytes, action, reasons, .. } = self;
        write!(
            out,
            "{} {client} {method} {url} {protocol} {status} {bytes}B {:.3}ms {action}",
            now(),
            self.millis()
        )?;
        if !reasons.is_empty() {
            write!(out, " reason={}", reasons.as_str())?;
        }
        self.optional().try_for_each(|(name, value)| write!(out, " {name}={value:?}"))
    }

    fn json(&self, out: &mut Vec<u8>) -> Result<(), serde_json::Error> {
        let mut serializer = serde_json::Serializer::new(out);
        let mut line = serializer.serialize_map(None)?;
        line.serialize_entry("time", &format_args!("{}", now()))?;
        line.serialize_entry("client", &self.client)?;
        line.serialize_entry("method", self.method)?;
        line.serialize_entry("url", self.url)?;
        line.serialize_entry("protocol", self.protocol)?;
        line.serialize_entry("status", &self.status)?;
        line.serialize_entry("bytes", &self.bytes)?;
        line.serialize_entry("duration_ms", &self.millis())?;
        line.serialize_entry("action", self.action)?;
        if !self.reasons.is_empty() {
            line.serialize_entry("reason", self.reasons.as_str())?;
        }
        self.optional().try_for_each(|(name, value)| line.serialize_entry(name, value))?;
        line.end()
    }

    fn optional(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { location, error, referrer, user_agent, .. } = *self;
        [
            ("location", location),
            ("error", error),
            ("referrer", referrer),
            ("user_agent", user_agent),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    }

    fn millis(&self) -> f64 {
        self.duration.as_micros() as f64 / 1000.0
    }
}

fn now() -> impl Display {
    humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH))
}
