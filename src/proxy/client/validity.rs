//! How long a server's certificate is valid.

use std::time::SystemTime;

const WEEK: i64 = 7 * 86_400;

/// Both ends are in Unix seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Validity {
    pub(crate) not_before: i64,
    pub(crate) not_after: i64,
}

impl Validity {
    pub(crate) fn of(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let dates = certificate.validity();
        Some(Self {
            not_before: dates.not_before.timestamp(),
            not_after: dates.not_after.timestamp(),
        })
    }

    /// Whether less than a week is left. A short-lived certificate counts only once its renewal is
    /// overdue.
    pub(crate) fn ends_soon(self) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs().cast_signed());
        self.not_after - now < WEEK.min((self.not_after - self.not_before) / 4)
    }
}
