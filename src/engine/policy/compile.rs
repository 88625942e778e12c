//! Turns the file as written into a policy. The file wins over the preset.

use std::sync::{Arc, LazyLock};

use http::{HeaderValue, StatusCode};

use super::compiled::{Compiled, Policy, Serial};
use super::document::Document;
use super::lint;
use super::names::{HostSet, NameSet};
use super::problem::PolicyError;
use super::rules::Rules;
use super::schema::{HstsTable, PolicyFile, Preset, RuleOriginTable, RuleTable};
use super::values::{Address, YEAR};

pub(super) const WORDPRESS_TOML: &str = include_str!("wordpress.toml");
pub(super) const BUILTIN_TOML: &str = include_str!("builtin.toml");
static WORDPRESS: LazyLock<PolicyFile> = LazyLock::new(|| Document::parse(WORDPRESS_TOML).read());
static BUILTIN: LazyLock<PolicyFile> = LazyLock::new(|| Document::parse(BUILTIN_TOML).read());

impl Policy {
    /// Reads a policy file. The tables that only the proxy uses, such as `[server]`, are skipped.
    pub fn from_toml(text: &str) -> Result<Self, PolicyError> {
        let mut document = Document::parse(text.trim_start_matches('\u{FEFF}'));
        let file: PolicyFile = document.read();
        let site = Compiled::compile(&file, &mut document);
        if !file.redirect.maps.is_empty() {
            let remedy = "give their rows to `Policy::with_map`";
            document.warn("redirect.maps", "the library reads no files", remedy);
        }
        let (errors, warnings): (Vec<_>, Vec<_>) =
            document.into_problems().into_iter().partition(|problem| problem.is_error);
        match site {
            Some(site) if errors.is_empty() => {
                let warnings = warnings.iter().map(ToString::to_string).collect();
                Ok(Self(Arc::new(Compiled { warnings, ..site })))
            }
            _ => Err(PolicyError(errors)),
        }
    }

    /// Compiles the policy of a file whose other tables the caller reads. Faults are added to
    /// `document`.
    pub(crate) fn compile(file: &PolicyFile, document: &mut Document<'_>) -> Option<Self> {
        Compiled::compile(file, document).map(|site| Self(site.into()))
    }
}

impl Compiled {
    fn compile(file: &PolicyFile, document: &mut Document<'_>) -> Option<Self> {
        let no_preset = PolicyFile::default();
        let preset = match file.site.preset {
            Some(Preset::Wordpress) => &*WORDPRESS,
            None => &no_preset,
        };
        lint::check(file, preset, document);
        let url = file.site.url.clone()?;

        let (own, given) = (&file.redirect, &preset.redirect);
        let audience = if own.shared_cache { "public" } else { "private" };
        let max_age = own.max_age.map_or(3600, |age| age.0.as_secs());
        let fold_params = own.fold_params.as_ref().or(given.fold_params.as_ref());
        let login_cookies = file.site.login_cookies.as_ref().or(preset.site.login_cookies.as_ref());
        let fold_cookies = own.fold_cookies.as_ref().or(given.fold_cookies.as_ref());
        let preset_rules = preset_rules(file, preset);
        let rules = file.rule.iter().chain(&preset_rules).chain(&BUILTIN.rule);
        Some(Self {
            origin: url.to_string(),
            url,
            aliases: HostSet::new(&file.site.aliases),
            neighbours: Default::default(),
            alias_list: file.site.aliases.clone(),
            unknown_host: file.site.unknown_host,
            login_cookies: NameSet::any_case(login_cookies.map_or(&[], Vec::as_slice)),
            upstream: match &file.origin.url {
                Some(Address::Tcp(url)) => Some(url.clone()),
                _ => None,
            },
            rules: Rules::new(&site_wide(file), &site_wide(preset), rules),
            status: own.status.map_or(StatusCode::MOVED_PERMANENTLY, |status| status.0),
            other_methods: own.other_methods.or(given.other_methods).unwrap_or_default(),
            cache_control: format!("{audience}, max-age={max_age}").parse().ok()?,
            dry_run: own.dry_run,
            learn: own.learn,
            fold_params: (own.fold.or(given.fold) == Some(true))
                .then(|| NameSet::exact_case(fold_params.map_or(&[], Vec::as_slice))),
            fold_cookies: NameSet::any_case(fold_cookies.map_or(&[], Vec::as_slice)),
            hsts: file.hsts.as_ref().and_then(hsts_header),
            hsts_preload: file.hsts.as_ref().is_some_and(|hsts| hsts.preload),
            map: None,
            maps_ignore_case: own.maps_ignore_case.or(given.maps_ignore_case) == Some(true)
                || file.path.lowercase == Some(true),
            fingerprint: fingerprint(file),
            map_fingerprint: 0,
            warnings: Vec::new(),
            serial: Serial::next(),
        })
    }
}

/// A preset's rule adds to the site's `query.content`, where a rule of the file would replace it.
fn preset_rules(file: &PolicyFile, preset: &PolicyFile) -> Vec<RuleTable> {
    let site_wide = file.query.content.as_ref().or(preset.query.content.as_ref());
    let mut rules = preset.rule.clone();
    for content in rules.iter_mut().filter_map(|rule| rule.query.content.as_mut()) {
        content.extend(site_wide.into_iter().flatten().cloned());
    }
    rules
}

/// The top-level tables, as a rule that matches everything.
fn site_wide(file: &PolicyFile) -> RuleTable {
    RuleTable {
        path: file.path.clone(),
        query: file.query.clone(),
        html: file.html.clone(),
        origin: RuleOriginTable { response_timeout: file.origin.response_timeout },
        ..RuleTable::default()
    }
}

fn hsts_header(hsts: &HstsTable) -> Option<HeaderValue> {
    let max_age = hsts.max_age.map_or(YEAR, |age| age.0).as_secs();
    let subdomains = if hsts.include_subdomains { "; includeSubDomains" } else { "" };
    let preload = if hsts.preload { "; preload" } else { "" };
    format!("max-age={max_age}{subdomains}{preload}").parse().ok()
}

fn fingerprint(file: &PolicyFile) -> u64 {
    let PolicyFile { site, path, query, html, rule, redirect, .. } = file;
    let parts = (env!("CARGO_PKG_VERSION"), site, path, query, html, rule, redirect.dry_run);
    stable_hash(&format!("{parts:?}"))
}

/// FNV-1a, which unlike the standard hasher is the same in every build.
pub(super) fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
