//! Reads one row's cells.

use std::borrow::Cow;

use http::StatusCode;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::fill::group_mark;
use super::options::{Case, QueryMode, RowOptions, When};
use super::pattern::Pattern;
use super::spelling;
use super::table::{Kind, RowView, STAY, Traits};
use crate::engine::policy::compiled::Policy;
use crate::engine::policy::values::BaseUrl;
use crate::engine::url::{address_of, path, query, split_origin};

/// Even when it is escaped, such a cell stays under the table's limit of 64 KiB.
const MAX_CELL: usize = 8 << 10;
const MAX_GROUPS: usize = 99;
/// Ends a name that takes only digits, as in `{year:digits}`.
const DIGITS: &str = ":digits}";
/// The schemes of targets that are no web pages.
const OTHER_SCHEMES: [&str; 3] = ["mailto", "tel", "sms"];
/// What a `Location` cannot carry, besides Unicode.
const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// One row of a redirect map, for [`Policy::with_map`].
///
/// `from` is a path, perhaps with parameters or a host; `/blog/*`; `/{year:digits}/{slug}`; or a
/// regular expression that starts with `^`. `to` may use `*`, `{slug}` or `$1` for what they match.
///
/// ```
/// use canonry::MapRow;
/// use http::StatusCode;
///
/// let rows = [
///     MapRow::new("/blog/*", "/news/*"),
///     MapRow::new("/sale", "https://shop.example/").status(StatusCode::FOUND),
///     MapRow::new("/contest", "").status(StatusCode::GONE),
/// ];
/// canonry::Policy::from_toml("site.url = 'https://example.com'")?.with_map("moves", rows)?;
/// # Ok::<(), canonry::PolicyError>(())
/// ```
#[derive(Clone, Debug)]
pub struct MapRow<'a> {
    from: Cow<'a, str>,
    to: Cow<'a, str>,
    status: Option<StatusCode>,
    options: RowOptions,
    /// Whether it comes from another tool's export, in which a faulty row is only skipped.
    pub(super) is_foreign: bool,
}

impl<'a> MapRow<'a> {
    /// A redirect with the policy's `redirect.status`, for GET and HEAD.
    pub fn new(from: impl Into<Cow<'a, str>>, to: impl Into<Cow<'a, str>>) -> Self {
        let options = RowOptions::default();
        Self { from: from.into(), to: to.into(), status: None, options, is_foreign: false }
    }

    /// 301, 302 or 303; 307 or 308, which move other methods too; or 404 or 410, which need no `to`.
    #[must_use]
    pub fn status(self, status: StatusCode) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Whether the row applies at once, or only to pages that the origin does not have.
    #[must_use]
    pub fn when(self, when: When) -> Self {
        Self { options: RowOptions { when, ..self.options }, ..self }
    }

    pub(crate) fn options(self, options: RowOptions) -> Self {
        Self { options, ..self }
    }

    pub(crate) fn foreign(self) -> Self {
        Self { is_foreign: true, ..self }
    }

    /// The row that leaves the same URLs to the origin.
    pub(super) fn staying(&self) -> Self {
        Self { to: STAY.into(), status: None, ..self.clone() }
    }
}

pub(crate) fn is_map_status(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301 | 302 | 303 | 307 | 308 | 404 | 410)
}

/// Why a row is left out.
pub(super) struct Fault {
    /// False for a row that is valid, but can never match.
    pub(super) is_error: bool,
    pub(super) message: String,
    pub(super) remedy: String,
}

fn error(message: String, remedy: impl Into<String>) -> Fault {
    Fault { is_error: true, message, remedy: remedy.into() }
}

fn never_matches(from: &str, cause: &str, remedy: &str) -> Fault {
    Fault { is_error: false, ..error(format!("{from:?} can never match: {cause}"), remedy) }
}

pub(super) struct Parsed<'a> {
    source: Source<'a>,
    to: Cow<'a, str>,
    traits: Traits,
}

#[derive(Default)]
struct Source<'a> {
    kind: Kind,
    host: String,
    path: Cow<'a, str>,
    query: &'a str,
    pattern: Option<Pattern>,
    /// What stands for each group in `to`, from the first: `{slug}` or `*`.
    placeholders: Vec<String>,
}

impl<'a> Parsed<'a> {
    pub(super) fn new(row: &'a MapRow<'_>, policy: &Policy) -> Result<Self, Fault> {
        let mut options = row.options;
        let ignores_case = match options.case {
            Case::Policy => policy.0.maps_ignore_case,
            case => case == Case::Any,
        };
        let (from, to) = (row.from.trim(), row.to.trim());
        if let Some(status) = row.status.filter(|&it| !is_map_status(it)) {
            let message = format!("{} is not a status for a map", status.as_u16());
            return Err(error(message, "use 301, 302, 303, 307, 308, 404 or 410"));
        }
        check_cell("from", from)?;
        let source = if from.starts_with('^') {
            Source::regex(from, options.query, ignores_case)?
        } else if options.query == QueryMode::Regex {
            let message = format!("`query` is regex, but {from:?} is no regular expression");
            return Err(error(message, "start `from` with ^, or choose another `query`"));
        } else {
            Source::url(from, options, policy, ignores_case)?
        };
        let is_gone = row.status.is_some_and(|status| status.is_client_error());
        let (to, leaves_site) = match to {
            _ if is_gone => ("".into(), false),
            STAY => (to.into(), false),
            _ => target(to, &source, policy)?,
        };
        // A visitor's parameters would become the subject or the recipients of a message.
        if has_other_scheme(&to) && matches!(options.query, QueryMode::Keep | QueryMode::Merge) {
            options.query = QueryMode::Drop;
        }
        let traits = Traits {
            kind: source.kind,
            status: row.status,
            leaves_site,
            is_foreign: row.is_foreign,
            options,
            ignores_case,
        };
        Ok(Self { source, to, traits })
    }

    pub(super) fn take_pattern(&mut self) -> Option<Pattern> {
        self.source.pattern.take()
    }

    pub(super) fn row(&self) -> RowView<'_> {
        let Source { host, path, query, .. } = &self.source;
        RowView { host, path, query, to: &self.to, traits: self.traits }
    }
}

fn check_cell(name: &str, cell: &str) -> Result<(), Fault> {
    let (fault, remedy) = if cell.is_empty() {
        ("is empty", "give each row both URLs, or the status 410 for a page that is gone")
    } else if cell.len() > MAX_CELL {
        ("is longer than 8 KiB", "look for a missing separator or quote")
    } else if cell.bytes().any(|byte| byte.is_ascii_control()) {
        ("has a line break or control character", "look for a missing separator or quote")
    } else if !cell.is_ascii() && cell.contains('\u{FFFD}') {
        ("is not UTF-8", "save the file as UTF-8; in a spreadsheet, as \"CSV UTF-8\"")
    } else {
        return Ok(());
    };
    Err(error(format!("`{name}` {fault}"), remedy))
}

fn parse_origin(origin: &str, policy: &Policy) -> Result<BaseUrl, Fault> {
    // Most maps with whole URLs repeat the site's own, which needs no parsing.
    if origin == policy.origin() {
        return Ok(policy.0.url.clone());
    }
    let scheme = if origin.starts_with("//") { [policy.0.url.scheme(), ":"] } else { [""; 2] };
    (scheme.concat() + origin).parse().map_err(|fault: String| {
        let message = fault.rsplit_once("; ").map_or(&*fault, |it| it.0).to_owned();
        error(message, "write a path such as /page, or a whole http or https URL")
    })
}

impl<'a> Source<'a> {
    fn regex(from: &'a str, query: QueryMode, ignore_case: bool) -> Result<Self, Fault> {
        let push = |out: &mut String, letter: char| {
            regex_syntax::escape_into(letter.encode_utf8(&mut [0; 4]), out)
        };
        let pattern =
            compile(from, &spelling::for_pattern(&from.replace("\\%", "%"), push), ignore_case)?;
        let is_anchored = from.starts_with('^') && !from.contains('|');
        if query != QueryMode::Regex
            && from.contains("\\?")
            && pattern.sample.contains('?')
            && !from.contains("(\\?")
            && !from.contains(":\\?")
        {
            let remedy =
                "match parameters with a row such as /item.php?id=7, or set `query` to regex";
            return Err(never_matches(from, "a regular expression sees the path only", remedy));
        }
        if is_anchored
            && from[1..].starts_with(|it: char| it.is_alphanumeric())
            && !pattern.sample.starts_with('/')
        {
            let remedy = "start with ^/, and leave out the scheme and host";
            return Err(never_matches(from, "a path starts with a slash", remedy));
        }
        Ok(Self { kind: Kind::Regex, path: from.into(), pattern: Some(pattern), ..Self::default() })
    }

    fn url(
        from: &'a str,
        options: RowOptions,
        policy: &Policy,
        ignore_case: bool,
    ) -> Result<Self, Fault> {
        let (host, rest) = Self::host(from, policy)?;
        if rest.contains('#') {
            let remedy = "remove the fragment, or write %23 if the # is part of the path";
            return Err(never_matches(from, "browsers send no fragment", remedy));
        }
        let (written, query) = query::split(rest);
        let path = spelling::readable(if written.is_empty() { "/" } else { written });
        let mut source = Self { host, path, query: query.unwrap_or_default(), ..Self::default() };
        // An escaped brace is literal, so names are looked for in the cell as written.
        if next_name(written).is_some() {
            source.template(from, written, options, ignore_case)?;
        } else if let Some(prefix) = source.path.strip_suffix("/*") {
            let prefix = path::merge_slashes(prefix.trim_end_matches('/')).into_owned();
            (source.kind, source.path, source.placeholders) =
                (Kind::Prefix, prefix.into(), vec!["*".into()]);
        }
        Ok(source)
    }

    /// The alias that `from` names, empty for the site's own host, and what follows it.
    fn host(from: &'a str, policy: &Policy) -> Result<(String, &'a str), Fault> {
        if from.starts_with('/') {
            return Ok((String::new(), from));
        }
        let (origin, rest) = match split_origin(from) {
            Some((origin, rest)) => (parse_origin(origin, policy)?, rest),
            None => {
                let (host, rest) = from.split_at(from.find(['/', '?']).unwrap_or(from.len()));
                let origin = parse_origin(&format!("//{host}"), policy).ok();
                let remedy = "write /page, a whole URL, or a regular expression that starts with ^";
                let fault = || error(format!("{from:?} does not start with a slash"), remedy);
                (origin.filter(|it| policy.owns_host(&it.host)).ok_or_else(fault)?, rest)
            }
        };
        if !policy.owns_host(&origin.host) {
            let remedy =
                format!("add \"{}\" to `site.aliases`, or write the path alone", origin.host);
            let message = format!("{} is neither the site's host nor an alias", origin.host);
            return Err(error(message, remedy));
        }
        Ok((if origin.host == policy.host() { String::new() } else { origin.host }, rest))
    }

    /// Turns a path with names into a regular expression.
    fn template(
        &mut self,
        from: &str,
        written: &'a str,
        options: RowOptions,
        ignore_case: bool,
    ) -> Result<(), Fault> {
        let merged = path::merge_slashes(written.trim_end_matches('/'));
        let prefix = merged.strip_suffix("/*");
        let (mut rest, mut regex) = (prefix.unwrap_or(&merged), String::from("^"));
        let literal = |text: &str| {
            regex_syntax::escape(&spelling::for_pattern(text, |out, letter| out.push(letter)))
        };
        while let Some((before, name, after)) = next_name(rest) {
            let (name, class) = match name.strip_suffix(DIGITS) {
                Some(start) => ([start, "}"].concat(), "([0-9]+)"),
                None => (name.to_owned(), "([^/]+?)"),
            };
            if self.placeholders.contains(&name) {
                let message = format!("{from:?} has {name} twice");
                return Err(error(message, "give each part its own name"));
            }
            regex += &(literal(before) + class);
            self.placeholders.push(name);
            rest = after;
        }
        let end = match (prefix.is_some(), options.exact_slash) {
            (true, false) => "(?:/(.*))?$",
            (true, true) => "/(.*)$",
            (false, false) => "/?$",
            (false, true) if written.ends_with('/') => "/$",
            (false, true) => "$",
        };
        regex += &(literal(rest) + end);
        self.placeholders.extend(prefix.map(|_| "*".to_owned()));
        (self.kind, self.path) = (Kind::Template, written.into());
        self.pattern = Some(compile(from, &regex, ignore_case)?);
        Ok(())
    }

    /// Replaces each placeholder in a target with the character that stands for its group.
    fn mark_groups(&self, to: &str) -> Result<String, Fault> {
        let mark = |group: usize| group_mark(group).to_string();
        let unknown = |name: &str| {
            error(format!("`from` captures no {name}"), "use only what `from` captures")
        };
        let (mut out, mut rest) = (String::new(), to);
        if let (Kind::Regex, Some(pattern)) = (self.kind, &self.pattern) {
            let groups = pattern.regex.groups();
            while let Some((before, name, after)) = next_reference(rest) {
                let named = || groups.to_index(Default::default(), name);
                let group =
                    name.parse().ok().or_else(named).filter(|&it| it < groups.all_group_len());
                let text = if name == "$" {
                    name.to_owned()
                } else {
                    mark(group.ok_or_else(|| unknown(&format!("${name}")))?)
                };
                out.extend([before, &text]);
                rest = after;
            }
            return Ok(out + rest);
        }
        while let Some((before, name, after)) = next_name(rest) {
            let at = self.placeholders.iter().position(|known| *known == name.replace(DIGITS, "}"));
            out.extend([before, &mark(at.ok_or_else(|| unknown(name))? + 1)]);
            rest = after;
        }
        out.push_str(rest);
        // The final `*` of the path, of the query or of the whole.
        let ends = [out.find(['?', '#']), out.find('#'), Some(out.len())];
        let star = ends.into_iter().flatten().find(|&end| out[..end].ends_with('*'));
        if let (Some(end), Some("*")) = (star, self.placeholders.last().map(String::as_str)) {
            out.replace_range(end - 1..end, &mark(self.placeholders.len()));
        }
        Ok(out)
    }
}

fn compile(from: &str, regex: &str, ignore_case: bool) -> Result<Pattern, Fault> {
    let pattern = Pattern::new(regex, ignore_case).and_then(|pattern| {
        match pattern.regex.groups().all_group_len() {
            groups if groups > MAX_GROUPS + 1 => Err("it has more than 99 groups".to_owned()),
            _ => Ok(pattern),
        }
    });
    let remedy = "use the syntax of Rust's regex crate, which has no lookaround or backreferences";
    pattern.map_err(|cause| error(format!("the pattern `{from}` is not usable: {cause}"), remedy))
}

/// Splits around the first `{name}` or `{name:digits}`.
fn next_name(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(start, _)| {
        let length =
            text[start + 1..].find(|it: char| !it.is_ascii_alphanumeric() && !"_-".contains(it))?;
        let after = &text[start + 1 + length..];
        let close = ["}", DIGITS].into_iter().find(|it| after.starts_with(it))?;
        let end = start + 1 + length + close.len();
        (length > 0).then(|| (&text[..start], &text[start..end], &text[end..]))
    })
}

pub(super) fn names_in(template: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(next_name(template), |it| next_name(it.2)).map(|it| it.1)
}

/// Splits around the first `$1`, `${1}`, `${name}` or `$$`, and gives what follows the `$`.
fn next_reference(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('$').find_map(|(start, _)| {
        let rest = &text[start + 1..];
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let (name, after) = match rest.strip_prefix('{') {
            Some(inside) => inside.split_once('}')?,
            None if rest.starts_with('$') => rest.split_at(1),
            None => (digits > 0).then(|| rest.split_at(digits))?,
        };
        Some((&text[..start], name, after))
    })
}

fn has_other_scheme(to: &str) -> bool {
    let is_other = |scheme: &str| OTHER_SCHEMES.iter().any(|it| it.eq_ignore_ascii_case(scheme));
    !to.starts_with('/') && to.split_once(':').is_some_and(|(scheme, _)| is_other(scheme))
}

/// The target as it is stored, and whether it is on another site.
fn target<'a>(
    to: &'a str,
    source: &Source<'_>,
    policy: &Policy,
) -> Result<(Cow<'a, str>, bool), Fault> {
    check_cell("to", to)?;
    if has_other_scheme(to) {
        let stored = source.mark_groups(&utf8_percent_encode(to, UNSAFE).to_string())?;
        let message = format!("{to:?} would let a request choose the address");
        return match stored.is_ascii() {
            true => Ok((stored.into(), true)),
            false => Err(error(message, "write the address in full")),
        };
    }
    let (origin, rest, leaves_site) = match split_origin(to) {
        Some((origin, _)) if origin.contains(['$', '{', '*']) => {
            let remedy = "write the host in full, and a slash before any captured text";
            return Err(error(format!("{to:?} would let a request choose the host"), remedy));
        }
        Some((origin, _)) if origin.starts_with("//") && !origin.contains(['.', ':']) => {
            let remedy = "start a path with one slash, or write a whole URL";
            return Err(error(format!("{to:?} would be read as a host, not a path"), remedy));
        }
        Some((origin, rest)) => match parse_origin(origin, policy)? {
            url if !policy.is_linked_by(url.https, &url.host, url.port) => {
                (url.to_string(), rest, true)
            }
            url if url.host == policy.host() => (String::new(), rest, false),
            url => (format!("{}://{}", url.scheme(), url.host), rest, false),
        },
        None if to.starts_with('/') => (String::new(), to, false),
        None => {
            let remedy = "write a path such as /page, or a whole http or https URL";
            return Err(error(format!("{to:?} does not start with a slash"), remedy));
        }
    };
    let mut stored: Cow<'_, str> = utf8_percent_encode(rest, UNSAFE).into();
    if !stored.starts_with('/') {
        stored.to_mut().insert(0, '/');
    }
    let end = address_of(&stored).len();
    if let Some(resolved) = path::without_dot_segments(&stored[..end]) {
        stored.to_mut().replace_range(..end, &resolved);
    }
    if source.kind != Kind::Literal {
        stored = source.mark_groups(&stored)?.into();
    }
    if !origin.is_empty() {
        stored.to_mut().insert_str(0, &origin);
    }
    Ok((stored, leaves_site))
}
