//! Where a `RewriteRule` or `RedirectMatch` sends a request.

use super::flags::Flags;
use crate::engine::policy::map::file::slash_before_capture;
use crate::engine::url::{address_of, with_query};

/// In a target, these stand for the site itself.
const OWN_HOSTS: [&str; 2] = ["://%{HTTP_HOST}", "://%{SERVER_NAME}"];
/// Besides those with `://`, mod_rewrite takes these for whole URLs.
const OTHER_SCHEMES: [&str; 2] = ["mailto:", "news:"];

#[derive(PartialEq, Eq)]
pub(super) enum Piece {
    Text(char),
    /// `$1`
    Group(usize),
    /// `%1`
    ConditionGroup(usize),
    /// `%{REQUEST_URI}`
    Path,
}

#[derive(Default)]
pub(super) struct Target {
    pieces: Vec<Piece>,
    /// Whether the visitor's query follows the target's own.
    pub(super) keeps_query: bool,
}

impl Target {
    /// Of a `RedirectMatch`. Apache escapes its path, but not its query or fragment.
    pub(super) fn of_alias(written: &str) -> Result<Self, String> {
        let (path, rest) = written.split_at(address_of(written).len());
        let text = path.replace('%', "%25") + rest.strip_suffix('?').unwrap_or(rest);
        Ok(Self { pieces: pieces(&text, false)?, keeps_query: !written.contains('?') })
    }

    /// Of a `RewriteRule`. `base` goes before a relative one.
    pub(super) fn of_rewrite(written: &str, flags: &Flags, base: &str) -> Result<Self, String> {
        if written == "-" || written.is_empty() {
            return Err("it has no target".to_owned());
        }
        let on_own_host = own_host_path(written);
        let rest = on_own_host.unwrap_or(written);
        // A row passes the visitor's parameters on by itself.
        let before_query = rest.strip_suffix("%{QUERY_STRING}");
        let before_query = before_query.filter(|it| it.ends_with(['?', '&']) && it.contains('?'));
        let appends = !flags.has("qsd") && (flags.has("qsa") || !rest.contains('?'));
        if appends && before_query.is_some() {
            return Err("it repeats the visitor's parameters".to_owned());
        }
        let rest = before_query.unwrap_or(rest);
        let rest = if rest.contains('?') { rest.trim_end_matches(['?', '&']) } else { rest };

        let start = match rest {
            _ if rest.starts_with("%{REQUEST_URI}") || is_whole_url(rest) => "",
            _ if on_own_host.is_some() || rest.starts_with('/') => "/",
            _ => base,
        };
        // Apache takes `//a` for a path.
        let mut all: Vec<_> = start.chars().map(Piece::Text).collect();
        for piece in pieces(rest.trim_start_matches('/'), true)? {
            match piece {
                Piece::Text('%') if !flags.has("ne") => all.extend("%25".chars().map(Piece::Text)),
                Piece::Text('#') if !flags.has("ne") => all.extend("%23".chars().map(Piece::Text)),
                Piece::Text(_) => all.push(piece),
                _ if flags.has("b") => return Err("its flag B escapes captured text".to_owned()),
                _ => all.push(piece),
            }
        }
        Ok(Self { pieces: all, keeps_query: appends || before_query.is_some() })
    }

    pub(super) fn uses(&self, test: impl Fn(&Piece) -> bool) -> bool {
        self.pieces.iter().any(test)
    }

    /// Its text up to the first captured part or the query, and whether that is its whole path.
    pub(super) fn fixed_start(&self) -> (String, bool) {
        let mut start = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text('?') => break,
                Piece::Text(letter) => start.push(*letter),
                _ => return (start, false),
            }
        }
        (start, true)
    }

    /// Writes a row's `to`. `group` gives the row's group for a piece, or `None` for one that is
    /// always empty. `query_group` holds the visitor's query, if the row does not pass that on.
    pub(super) fn write(
        &self,
        query_group: Option<usize>,
        group: impl Fn(&Piece) -> Result<Option<usize>, String>,
    ) -> Result<String, String> {
        let mut to = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text('$') => to.push_str("$$"),
                Piece::Text(letter) => to.push(*letter),
                _ => to.extend(group(piece)?.map(|number| format!("${{{number}}}"))),
            }
        }
        let to = slash_before_capture(&to).into_owned();
        Ok(match query_group.filter(|_| self.keeps_query) {
            Some(number) => with_query(&to, &format!("${{{number}}}")),
            None => to,
        })
    }
}

/// What follows the host in a target such as `https://%{HTTP_HOST}/a`.
pub(super) fn own_host_path(written: &str) -> Option<&str> {
    let (scheme, rest) = OWN_HOSTS.iter().find_map(|host| written.split_once(host))?;
    (!scheme.contains('/') && (rest.is_empty() || rest.starts_with(['/', '$', '%'])))
        .then_some(rest)
}

pub(super) fn is_whole_url(written: &str) -> bool {
    let starts_with =
        |start: &str| written.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    written.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']))
        || OTHER_SCHEMES.into_iter().any(starts_with)
}

/// `has_variables` is for `RewriteRule`, which knows `%{…}` and `%1`.
fn pieces(written: &str, has_variables: bool) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut rest) = (Vec::new(), written);
    while let Some(letter) = rest.chars().next() {
        rest = &rest[letter.len_utf8()..];
        let next = rest.chars().next();
        let (piece, length) = match (letter, next, next.and_then(|it| it.to_digit(10))) {
            ('$', _, Some(digit)) => (Piece::Group(digit as usize), 1),
            ('%', _, Some(digit)) if has_variables => (Piece::ConditionGroup(digit as usize), 1),
            ('%', ..) if has_variables && rest.starts_with("{REQUEST_URI}") => {
                (Piece::Path, "{REQUEST_URI}".len())
            }
            ('%' | '$', Some('{'), _) if has_variables => {
                let name = rest.split_inclusive('}').next().unwrap_or_default();
                return Err(format!("its target uses {letter}{name}"));
            }
            ('\\', Some(escaped), _) => (Piece::Text(escaped), escaped.len_utf8()),
            _ => (Piece::Text(letter), 0),
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    Ok(pieces)
}
