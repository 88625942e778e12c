//! The date of an `unavailable_after` directive: RFC 822, RFC 850 or ISO 8601.

use std::time::{Duration, UNIX_EPOCH};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// The zones that RFC 822 names, in hours from UTC. Any other name counts as UTC (RFC 5322, 4.3).
const ZONES: [(&str, i64); 8] = [
    ("est", -5),
    ("edt", -4),
    ("cst", -6),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
];

/// The time since 1970 of a date without its weekday. A date alone lasts to the end of its day.
pub(super) fn parse(text: &str) -> Option<Duration> {
    let text = text.trim_ascii().to_ascii_lowercase();
    let (date, rest) = numeric_date(&text).or_else(|| worded_date(&text))?;
    let rest = rest.strip_prefix('t').unwrap_or(rest).trim_ascii_start();
    let (time, zone) = split_while(rest, |it| it.is_ascii_digit() || matches!(it, ':' | '.'));
    let digits = time.split('.').next()?.split(':').map(|part| format!("{part:0>2}"));
    let digits = if time.is_empty() { "235959".to_owned() } else { digits.collect() };
    let digits = format!("{digits:0<6}");
    let time = format!("{}:{}:{}", &digits[..2], &digits[2..4], &digits[4..]);
    let local = humantime::parse_rfc3339(&format!("{date}T{time}Z")).ok()?;
    let seconds = local.duration_since(UNIX_EPOCH).ok()?.as_secs();
    Some(Duration::from_secs(seconds.saturating_add_signed(-offset(zone.trim_ascii())?)))
}

/// Reads `2020-09-21` or `20200921`. Gives it in the first form, and the text after it.
fn numeric_date(text: &str) -> Option<(String, &str)> {
    let (date, rest) = split_while(text, |it| it.is_ascii_digit() || it == '-');
    let digits = Some(date.replace('-', "")).filter(|it| it.len() == 8)?;
    let is_iso = date.len() == 8 || date.find('-') == Some(4);
    is_iso.then(|| (format!("{}-{}-{}", &digits[..4], &digits[4..6], &digits[6..]), rest))
}

/// The same for `25 jun 2010` or `25-jun-10`.
fn worded_date(text: &str) -> Option<(String, &str)> {
    let (day, rest) = split_while(text, |it| it.is_ascii_digit());
    let (month, rest) =
        split_while(rest.trim_start_matches([' ', '-']), |it| it.is_ascii_alphabetic());
    let (year, rest) = split_while(rest.trim_start_matches([' ', '-']), |it| it.is_ascii_digit());
    let month = 1 + MONTHS.iter().position(|it| month.starts_with(it))?;
    let year = match year.parse::<u32>().ok()? {
        year @ ..70 => 2000 + year,
        year @ ..100 => 1900 + year,
        year => year,
    };
    Some((format!("{year}-{month:02}-{day:0>2}"), rest))
}

/// The seconds by which a zone such as `+02:00`, `-0800` or `pst` is ahead of UTC.
fn offset(zone: &str) -> Option<i64> {
    let zone = zone.split_ascii_whitespace().next().unwrap_or_default();
    let Some(at) = zone.find(['+', '-']) else {
        return Some(ZONES.iter().find(|(name, _)| *name == zone).map_or(0, |it| it.1 * 3600));
    };
    let digits = zone[at + 1..].replace(':', "");
    let number = i64::from(digits.parse::<u16>().ok()?);
    let minutes = if digits.len() > 2 { number / 100 * 60 + number % 100 } else { number * 60 };
    Some(minutes * if zone[at..].starts_with('-') { -60 } else { 60 })
}

fn split_while(text: &str, takes: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|it| !takes(it)).unwrap_or(text.len()))
}
