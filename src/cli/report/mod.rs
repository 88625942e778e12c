//! `canonry report`

mod args;
mod print;

use std::fs;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

pub(super) use self::args::Args;
use self::args::Format;
use self::print::Printer;
use super::exit::Exit;
use crate::config::{Config, Purpose};
use crate::monitor::report::{ReportError, choose_sites};
use crate::monitor::store::{Filter, Reader, Settings, State};

const DEFAULT_CONFIG: &str = "canonry.toml";
const DEFAULT_DATABASE: &str = "canonry.db";
/// A longer report waits in a temporary file until it is printed.
const MAX_IN_MEMORY: usize = 4 << 20;

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(
        args.format != Format::Map || args.not_found || args.moves,
        "--format map needs --not-found or --moves"
    );
    ensure!(
        args.format != Format::Html || !args.moves,
        "--moves prints a table, JSON, CSV or a map"
    );
    ensure!(args.format != Format::Html || !args.changes, "--changes prints a table, JSON or CSV");
    let (databases, config) = sources(&args)?;
    ensure!(config.is_some() || !args.ignored, "--ignored needs the policy file; add --config");
    let settings = config.as_ref().map(Settings::of).unwrap_or_default();
    let mut reader = open(&databases)?;
    let unreadable = || {
        let names: Vec<_> = databases.iter().map(|path| path.display().to_string()).collect();
        format!("cannot read {}", names.join(", "))
    };
    let mut sites: Vec<_> = settings.policies.keys().cloned().collect();
    if !args.site.is_empty() {
        sites.extend(reader.sites().with_context(unreadable)?);
    }
    let filter = filter(&args, &settings, sites)?;
    if args.recheck {
        drop(reader);
        super::recheck::run(
            config.as_ref().context("--recheck needs the policy file; add --config")?,
            &filter,
        )?;
        reader = open(&databases)?;
    }
    // The proxy cannot empty its write-ahead log while the database is being read. So the report is
    // finished before any of it goes to a pager or a pipe, which may take its time.
    let mut report = tempfile::spooled_tempfile(MAX_IN_MEMORY);
    let out = BufWriter::with_capacity(64 << 10, &mut report);
    let printer = Printer { args: &args, reader: &reader, filter: &filter, settings: &settings };
    let worst = match printer.print(out) {
        Ok(worst) => worst,
        Err(ReportError::Output(error)) => {
            return Err(error).context("cannot write the report to a temporary file; set TMPDIR");
        }
        Err(ReportError::Store(error)) => return Err(error).with_context(unreadable),
    };
    drop(reader);
    report.rewind()?;
    let mut stdout = io::stdout().lock();
    io::copy(&mut report, &mut stdout)?;
    stdout.flush()?;
    let fails = worst.is_some_and(|worst| !args.ignored && args.fail_on.covers(worst));
    Ok(if fails { Exit::Findings } else { Exit::Clean })
}

fn filter(args: &Args, settings: &Settings, sites: Vec<String>) -> anyhow::Result<Filter> {
    let (since, until) = (args.since.map(|it| it.start), args.until.map(|it| it.end));
    ensure!(
        since.zip(until).is_none_or(|(since, until)| since < until),
        "--until is before --since"
    );
    Ok(Filter {
        sites: choose_sites(&args.site, sites).map_err(anyhow::Error::msg)?,
        rules: args.rule.clone(),
        severity: args.severity,
        since,
        until,
        state: match (args.resolved, args.all) {
            (true, _) => State::Resolved,
            (_, true) => State::Any,
            _ => State::Open,
        },
        search: args.search.clone(),
        agent: args.agent,
        ignores: settings.ignores.clone(),
        ignored: args.ignored,
        ..Filter::default()
    })
}

/// The databases to read, and the configuration if there is one.
fn sources(args: &Args) -> anyhow::Result<(Vec<PathBuf>, Option<Config>)> {
    let mut databases = args.database.clone();
    let path = match &args.config {
        Some(path) => path,
        None if !databases.is_empty() => return Ok((databases, None)),
        // `serve --site …` has no policy file.
        None if !Path::new(DEFAULT_CONFIG).exists() && Path::new(DEFAULT_DATABASE).exists() => {
            return Ok((vec![DEFAULT_DATABASE.into()], None));
        }
        None => Path::new(DEFAULT_CONFIG),
    };
    let config = super::args::load(path, Purpose::Inspect)?;
    let own = config.findings.database.clone();
    databases.extend(own.filter(|own| args.database.is_empty() || own.exists()));
    ensure!(
        !databases.is_empty(),
        "{} sets findings.database to \"off\", so there is nothing to report",
        path.display()
    );
    Ok((databases, Some(config)))
}

fn open(databases: &[PathBuf]) -> anyhow::Result<Reader> {
    let unreadable = |path: &Path| format!("cannot read {}", path.display());
    // A file named twice would count twice.
    let mut distinct: Vec<_> =
        databases.iter().map(|it| (fs::canonicalize(it).unwrap_or(it.clone()), it)).collect();
    distinct.sort();
    distinct.dedup_by(|one, other| one.0 == other.0);
    if let [(_, only)] = distinct[..] {
        return Reader::open(only).with_context(|| unreadable(only));
    }
    let mut merged = Reader::empty().context("cannot make a temporary database")?;
    for (_, path) in distinct {
        merged.absorb(path).with_context(|| unreadable(path))?;
    }
    Ok(merged)
}
