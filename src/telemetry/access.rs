//! One line of the access log.

use std::fmt::Display;
use std::io::{self, Write};
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use crate::config::LogFormat;
use crate::policy::Reasons;

pub(crate) struct AccessLine<'a> {
    pub(crate) client: IpAddr,
    pub(crate) method: &'a str,
    pub(crate) url: &'a str,
    pub(crate) protocol: &'static str,
    pub(crate) status: u16,
    /// Of the body, as really sent.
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
            LogFormat::Json => self.json(out),
        };
        out.push(b'\n');
    }

    fn text(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let Self { client, method, url, protocol, status, bytes, action, reasons, .. } = self;
        write!(
            out,
            "{} {client} {method} {url} {protocol} {status} {bytes}B {}ms {action}",
            now(),
            self.millis()
        )?;
        if !reasons.is_empty() {
            write!(out, " reason={}", reasons.as_str())?;
        }
        self.optional().try_for_each(|(name, value)| write!(out, " {name}={value:?}"))
    }

    fn json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        // A method is a token, so it needs no escapes.
        let Self { client, method, protocol, status, bytes, action, reasons, .. } = self;
        write!(out, r#"{{"time":"{}","client":"{client}","method":"{method}","url":"#, now())?;
        serde_json::to_writer(&mut *out, self.url)?;
        let millis = self.millis();
        write!(
            out,
            r#","protocol":"{protocol}","status":{status},"bytes":{bytes},"duration_ms":{millis},"action":"{action}""#
        )?;
        if !reasons.is_empty() {
            write!(out, r#","reason":"{}""#, reasons.as_str())?;
        }
        for (name, value) in self.optional() {
            for part in [",\"", name, "\":"] {
                out.extend_from_slice(part.as_bytes());
            }
            serde_json::to_writer(&mut *out, value)?;
        }
        out.write_all(b"}")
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

    fn millis(&self) -> impl Display {
        let micros = u64::try_from(self.duration.as_micros()).unwrap_or(u64::MAX);
        std::fmt::from_fn(move |f| write!(f, "{}.{:03}", micros / 1000, micros % 1000))
    }
}

fn now() -> impl Display {
    humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH))
}
