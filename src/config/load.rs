//! Reads the main file and those it includes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::alert::AlertFile;
use super::diagnostic::{ConfigError, Diagnostic};
use super::edits::SiteEdits;
use super::ignore;
use super::map;
use super::map_version::{MapVersion, STILL_WRITTEN};
use super::model::{
    Acme, Config, Findings, Limits, LogTarget, PemFiles, Purpose, Server, SiteConfig,
};
use super::schema::ProcessFile;
use super::secret;
use super::site::SiteReader;
use super::text_file;
use super::validate::{self, Claims};
use super::watch::{self, Watch, WatchTable};
use crate::engine::policy::Policy;
use crate::engine::policy::document::Document;
use crate::engine::policy::schema::PolicyFile;

const MAX_SITES: usize = 20_000;
/// How long a reload waits, in all, for maps that are still being written.
const WAIT_FOR_WRITERS: Duration = Duration::from_secs(10);
const PROCESS_TABLES: [&str; 7] =
    ["include", "server", "limits", "log", "findings", "admin", "blame"];
const SITE_TABLES: [&str; 8] =
    ["site", "origin", "path", "query", "redirect", "hsts", "html", "rule"];

pub(crate) fn load(path: &Path, purpose: Purpose) -> Result<Config, ConfigError> {
    reload(path, purpose, None)
}

/// Like [`load`], for a process that may be `running` already. A site whose map is faulty then stays
/// as it runs, and the other sites take their changes.
pub(crate) fn reload(
    path: &Path,
    purpose: Purpose,
    running: Option<&Config>,
) -> Result<Config, ConfigError> {
    build(&path.display().to_string(), &read(path)?, folder_of(path), purpose, running)
}

/// `name` stands for the file in messages; relative paths start at `folder`.
pub(crate) fn from_text(
    name: &str,
    text: &str,
    folder: &Path,
    purpose: Purpose,
) -> Result<Config, ConfigError> {
    build(name, text, folder, purpose, None)
}

fn build(
    name: &str,
    text: &str,
    folder: &Path,
    purpose: Purpose,
    running: Option<&Config>,
) -> Result<Config, ConfigError> {
    let mut document = Document::parse(text);
    let (policy, process): (PolicyFile, ProcessFile) = (document.read(), document.read());
    let (runs, is_proxy) = (purpose.runs(), purpose != Purpose::Watch);
    let admin = process.admin.as_ref().filter(|_| runs);
    let blame = Some(&process.blame).filter(|_| runs || purpose == Purpose::Plugin);
    let mut loader = Loader {
        purpose,
        running,
        deadline: Instant::now() + WAIT_FOR_WRITERS,
        sound_sites: 0,
        watch: process.watch.clone().or_else(|| (!is_proxy).then(WatchTable::default)),
        claims: Claims::default(),
        errors: Vec::new(),
        config: Config {
            sites: Vec::new(),
            hosts: Default::default(),
            is_proxy,
            server: Server::new(&process.server),
            limits: Limits::new(&process.limits),
            access_log: LogTarget::new(&process.log, folder),
            log_format: process.log.format,
            findings: Findings::new(&process.findings, folder),
            ignores: Default::default(),
            admin: admin.map(|table| validate::admin(table, folder, &mut document)),
            edits: process.admin.as_ref().and_then(|it| validate::edits(it, folder, &mut document)),
            alerts: Vec::new(),
            dashboard_url: process
                .admin
                .as_ref()
                .and_then(|it| validate::dashboard_url(it, &mut document)),
            blame_token: blame.and_then(|it| {
                secret::token("blame", (&it.token, &it.token_file), folder, &mut document).ok()?
            }),
            warnings: Vec::new(),
            refused_sites: Vec::new(),
        },
    };
    if is_proxy {
        validate::server(&loader.config.server, loader.config.admin.as_ref(), &mut document);
    } else {
        let Config { server, access_log, .. } = &mut loader.config;
        (server.listen, server.listen_tls, server.workers) = Default::default();
        *access_log = LogTarget::Off;
    }
    validate::limits(&loader.config.limits, &mut document);
    loader.config.ignores.add(&process.ignore, None, &mut document);
    if runs {
        validate::access_log(&loader.config.access_log, &mut document);
    }

    let has_site =
        process.include.is_empty() || SITE_TABLES.iter().any(|table| document.has(table));
    let mut reader = SiteReader { document: &mut document, folder, purpose };
    // Without a site of its own, the main file's [tls] is for every site that has none.
    let mut shared_tls = (Vec::new(), None);
    if !has_site {
        shared_tls = reader.tls(&process.tls);
    } else if let Some(site) = reader.site(policy, &process.tls) {
        loader.add(site, None, name, &mut document);
    }
    for path in included_files(&process.include, folder, Path::new(name), &mut document) {
        loader.include(&path, &shared_tls);
    }

    // With no sound site there is nothing to gain from a partial reload.
    if loader.sound_sites == 0 {
        loader.errors.extend(loader.config.refused_sites.drain(..).flat_map(|(_, error)| error.0));
    }
    if loader.errors.is_empty() && !document.has_errors() {
        loader.check_whole(&mut document);
    }
    let policies = Vec::from_iter(loader.config.sites.iter().map(|site| &site.policy));
    loader.config.hosts = Policy::index(&policies);
    ignore::check_sites(&process.ignore, &policies, &mut document);
    watch::check(process.watch.as_ref(), &policies, &mut document);
    let from_included = std::mem::take(&mut loader.config.alerts);
    let file = AlertFile { folder, included: None, sites: &policies };
    file.add(&process.alert, &mut loader.config.alerts, &mut document);
    loader.config.alerts.extend(from_included);
    validate::incidents(&loader.config, &mut document);
    loader.config.gather_ignores();
    let included = std::mem::take(&mut loader.errors);
    loader.collect(document, name, text);
    loader.errors.extend(included);
    if loader.errors.is_empty() { Ok(loader.config) } else { Err(ConfigError(loader.errors)) }
}

struct Loader<'r> {
    purpose: Purpose,
    /// The configuration that a reload replaces.
    running: Option<&'r Config>,
    /// When to stop waiting for maps that are being written.
    deadline: Instant,
    sound_sites: usize,
    /// The main file's `[watch]`, which applies to every site.
    watch: Option<WatchTable>,
    config: Config,
    claims: Claims,
    errors: Vec<Diagnostic>,
}

impl Loader<'_> {
    fn include(&mut self, path: &Path, shared_tls: &(Vec<PemFiles>, Option<Acme>)) {
        let text = match read(path) {
            Ok(text) => text,
            Err(error) => return self.errors.extend(error.0),
        };
        let name = path.display().to_string();
        let mut document = Document::parse(&text);
        let (policy, process): (PolicyFile, ProcessFile) = (document.read(), document.read());
        for table in PROCESS_TABLES {
            if document.has(table) {
                let remedy = "move this to the main file";
                document.error(table, "an included file describes one site only", remedy);
            }
        }
        let mut reader =
            SiteReader { document: &mut document, folder: folder_of(path), purpose: self.purpose };
        if let Some(mut site) = reader.site(policy, &process.tls) {
            if site.certificates.is_empty() && site.acme.is_none() {
                (site.certificates, site.acme) = shared_tls.clone();
            }
            self.config.ignores.add(&process.ignore, Some(&site.policy), &mut document);
            ignore::check_sites(&process.ignore, &[&site.policy], &mut document);
            let (included, sites) = (Some((&*name, &site.policy)), &[&site.policy]);
            let file = AlertFile { folder: folder_of(path), included, sites };
            file.add(&process.alert, &mut self.config.alerts, &mut document);
            watch::check(process.watch.as_ref(), &[&site.policy], &mut document);
            self.add(site, process.watch.as_ref(), &name, &mut document);
        }
        self.collect(document, &name, &text);
    }

    fn add(
        &mut self,
        mut site: SiteConfig,
        own_watch: Option<&WatchTable>,
        name: &str,
        document: &mut Document<'_>,
    ) {
        site.watch = Watch::new([own_watch, self.watch.as_ref()], &site.policy);
        let running = self.running.map(|config| config.site_for(site.policy.authority()));
        let running = running.filter(|running| running.policy.origin() == site.policy.origin());
        match self.load_maps(&mut site, running) {
            Ok(()) => self.sound_sites += 1,
            Err(error) if self.running.is_none() => self.errors.extend(error.0),
            Err(error) => {
                self.config.refused_sites.push((site.policy.origin().to_owned(), error));
                // The running map was checked against the running policy, so the two stay together.
                let Some(running) = running else { return };
                site =
                    SiteConfig { policy: running.policy.without_neighbours(), ..running.clone() };
            }
        }
        self.claims.add(&site, name, document);
        if self.purpose == Purpose::Serve {
            validate::reachable(&site, &self.config.server, document);
        }
        self.config.sites.push(site);
    }

    fn load_maps(
        &mut self,
        site: &mut SiteConfig,
        running: Option<&SiteConfig>,
    ) -> Result<(), ConfigError> {
        if let Some(folder) = &self.config.edits {
            let unread = SiteEdits::new(folder, &site.policy);
            // The dashboard's file is read in any case, so it need not be among the maps.
            site.maps.retain(|path| path != unread.map_path());
            let running = running.and_then(|site| site.edits.as_ref());
            let last = running.filter(|it| it.map_path() == unread.map_path()).unwrap_or(&unread);
            site.edits = Some(last.read_again(&site.policy, self.deadline)?);
        }
        let edited = site.edits.as_ref().map(|it| (it.map.name(), &*it.map.text));
        let edited = edited.as_ref().map(|(name, text)| (name.as_str(), *text));
        if site.maps.is_empty() && edited.is_none_or(|(_, text)| text.is_empty()) {
            return Ok(());
        }
        if self.purpose.runs() {
            site.map_versions = self.map_versions(&site.maps, running)?;
        }
        let (policy, warnings, errors) = map::load(&site.maps, edited, &site.policy);
        site.policy = policy;
        self.config.warnings.extend(warnings);
        match site.map_versions.iter().find(|(path, version)| !version.is_current(path)) {
            Some((path, _)) => Err(unusable_map(path, &STILL_WRITTEN)),
            None if errors.is_empty() => Ok(()),
            None => Err(ConfigError(errors)),
        }
    }

    fn map_versions(
        &self,
        paths: &[PathBuf],
        running: Option<&SiteConfig>,
    ) -> Result<HashMap<PathBuf, MapVersion>, ConfigError> {
        let version = |path: &PathBuf| match running.and_then(|site| site.map_versions.get(path)) {
            Some(running) => running.successor(path, self.deadline),
            None => MapVersion::read(path),
        };
        // A pipe can be read only once. Loading reports a file that is missing or too large.
        let is_plain = |file: std::fs::Metadata| file.is_file() && file.len() <= map::MAX_BYTES;
        let files = paths.iter().filter(|path| path.metadata().is_ok_and(is_plain));
        files
            .map(|path| Ok((path.clone(), version(path).map_err(|it| unusable_map(path, &it))?)))
            .collect()
    }

    fn check_whole(&self, document: &mut Document<'_>) {
        let Config { sites, server, .. } = &self.config;
        let has_certificate =
            |site: &SiteConfig| site.acme.is_some() || !site.certificates.is_empty();
        if sites.is_empty() {
            let remedy = "add a file that a pattern matches, or a [site] here";
            document.error("include", "there is no site to serve", remedy);
        } else if !server.listen_tls.is_empty() && !sites.iter().any(has_certificate) {
            let remedy = "add [tls] with `cert` and `key`, or [tls.acme]";
            document.error("server.listen_tls", "there is no certificate", remedy);
        }
    }

    fn collect(&mut self, document: Document<'_>, name: &str, text: &str) {
        for problem in document.into_problems() {
            let list = if problem.is_error { &mut self.errors } else { &mut self.config.warnings };
            list.push(Diagnostic::new(&problem, name, text));
        }
    }
}

fn unusable_map(path: &Path, cause: &dyn std::fmt::Display) -> ConfigError {
    ConfigError::unreadable(format!("{}: cannot use this map: {cause}", path.display()))
}

fn included_files(
    patterns: &[String],
    folder: &Path,
    main: &Path,
    document: &mut Document<'_>,
) -> Vec<PathBuf> {
    let base = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
    // Editors keep their swap and lock files under names that start with a dot.
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut files = Vec::new();
    for pattern in patterns {
        let found = glob::glob_with(&base.join(pattern).to_string_lossy(), options)
            .map_err(|cause| cause.msg.to_owned())
            .and_then(|paths| {
                paths
                    .take(MAX_SITES + 1)
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(|cause| cause.to_string())
            });
        let remedy = "name existing files, such as \"sites/*.toml\"";
        match found {
            Err(cause) => document.error("include", format!("{pattern:?}: {cause}"), remedy),
            Ok(paths) if !paths.is_empty() => files.extend(paths),
            Ok(_) if pattern.contains(['*', '?', '[']) => {
                document.warn("include", format!("{pattern:?} matches no file"), remedy)
            }
            Ok(_) => document.error("include", format!("{pattern:?} does not exist"), remedy),
        }
    }
    let mut seen: std::collections::HashSet<_> = main.canonicalize().into_iter().collect();
    files.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    if files.len() > MAX_SITES {
        document.error("include", "matches more than 20,000 files", "narrow the patterns");
        files.clear();
    }
    files
}

fn read(path: &Path) -> Result<String, ConfigError> {
    let name = path.display();
    // A comment may hold any bytes.
    let is_garbled = |line: &str| line.split('#').next().is_some_and(|it| it.contains('\u{FFFD}'));
    let fault = match text_file::read(path) {
        Ok(text) => match text.lines().position(is_garbled).map(|index| index + 1) {
            None => return Ok(text),
            Some(line) => format!("{name}:{line}: this line is not UTF-8; save the file as UTF-8"),
        },
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
            format!(
                "{name} does not exist; name the policy file with --config, or write one with `canonry init`"
            )
        }
        Err(cause) => format!("cannot read {name}: {cause}"),
    };
    Err(ConfigError::unreadable(fault))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}
