//! `canonry report`

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::ValueEnum;

use super::args::{self, FailOn};
use super::exit::Exit;
use crate::config::Purpose;
use crate::finding::{RuleId, Severity};
use crate::policy::values::{Age, BaseUrl};
use crate::report::records::{self, Encoding};
use crate::report::{Depth, Redirects, ReportError, Summary, html, table};
use crate::store::{Filter, Reader, State, Timestamp};

const DEFAULT_CONFIG: &str = "canonry.toml";
const DEFAULT_DATABASE: &str = "canonry.db";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The policy file, which names the database [default: canonry.toml]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A database to read. Several, such as those of replicas, are merged
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    database: Vec<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
    /// Only this site, by its host or URL
    #[arg(long, value_name = "SITE", value_delimiter = ',')]
    site: Vec<String>,
    /// Only this rule
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule)]
    rule: Vec<RuleId>,
    /// Only this severity and worse: info, low, medium or high
    #[arg(long, value_name = "SEVERITY", value_parser = severity)]
    severity: Option<Severity>,
    /// Only what was seen within this time, such as 24h or 7d
    #[arg(long, value_name = "AGE")]
    since: Option<Age>,
    /// Only findings with this text in their page, rule, message or culprit
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// List the resolved findings in place of the open ones
    #[arg(long, conflicts_with = "all")]
    resolved: bool,
    /// List the resolved findings too
    #[arg(long)]
    all: bool,
    /// List only the redirects, real and of a dry run
    #[arg(long, conflicts_with_all = ["rule", "severity", "resolved", "all"])]
    redirects: bool,
    /// The most culprits of a rule, pages of a culprit, and redirects to list
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// The least severity of an open finding that makes the exit status 1
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "medium", ignore_case = true)]
    fail_on: FailOn,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    #[value(alias = "text")]
    Table,
    /// One object per line
    Json,
    Csv,
    /// One file that needs nothing else
    Html,
}

fn rule(text: &str) -> Result<RuleId, String> {
    RuleId::from_name(&text.trim().replace('_', "-")).ok_or_else(|| {
        let names: Vec<_> = RuleId::ALL.iter().map(|rule| rule.name()).collect();
        format!("the rules are {}", names.join(", "))
    })
}

fn severity(text: &str) -> Result<Severity, &'static str> {
    Severity::from_name(text).ok_or("use info, low, medium or high")
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let (databases, configured_sites) = sources(&args)?;
    let reader = open(&databases)?;
    let unreadable = || {
        let names: Vec<_> = databases.iter().map(|path| path.display().to_string()).collect();
        format!("cannot read {}", names.join(", "))
    };
    let mut known_sites = configured_sites;
    if !args.site.is_empty() {
        known_sites.extend(reader.sites().with_context(unreadable)?);
    }
    let filter = Filter {
        sites: choose_sites(&args.site, known_sites)?,
        rules: args.rule.clone(),
        severity: args.severity,
        since: args.since.map(|age| Timestamp::now().minus(age.0)),
        state: match (args.resolved, args.all) {
            (true, _) => State::Resolved,
            (_, true) => State::Any,
            _ => State::Open,
        },
        search: args.search.clone(),
        ..Filter::default()
    };
    match write(&args, &reader, &filter, BufWriter::with_capacity(64 << 10, io::stdout().lock())) {
        Ok(Some(worst)) if args.fail_on.covers(worst) => Ok(Exit::Findings),
        Ok(_) => Ok(Exit::Clean),
        Err(ReportError::Output(error)) => Err(error.into()),
        Err(ReportError::Store(error)) => Err(error).with_context(unreadable),
    }
}

/// The databases to read, and the sites that the policy file has.
fn sources(args: &Args) -> anyhow::Result<(Vec<PathBuf>, Vec<String>)> {
    let mut databases = args.database.clone();
    let path = match &args.config {
        Some(path) => path,
        None if !databases.is_empty() => return Ok((databases, Vec::new())),
        // `serve --site …` has no policy file.
        None if !Path::new(DEFAULT_CONFIG).exists() && Path::new(DEFAULT_DATABASE).exists() => {
            return Ok((vec![DEFAULT_DATABASE.into()], Vec::new()));
        }
        None => Path::new(DEFAULT_CONFIG),
    };
    let config = args::load(path, Purpose::Inspect)?;
    databases
        .extend(config.findings.database.filter(|own| args.database.is_empty() || own.exists()));
    if databases.is_empty() {
        bail!(
            "{} sets findings.database to \"off\", so there is nothing to report",
            path.display()
        );
    }
    Ok((databases, config.sites.iter().map(|site| site.policy.origin().to_owned()).collect()))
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

/// The origins that `asked` means. A typing error must not pass for a clean site.
fn choose_sites(asked: &[String], mut known: Vec<String>) -> anyhow::Result<Vec<String>> {
    known.sort();
    known.dedup();
    let mut chosen = Vec::new();
    for name in asked {
        let spellings = ["", "https://", "http://"]
            .map(|scheme| [scheme, name.trim()].concat().parse::<BaseUrl>());
        let before = chosen.len();
        chosen.extend(
            spellings.iter().flatten().map(BaseUrl::to_string).filter(|it| known.contains(it)),
        );
        if chosen.len() == before {
            known.truncate(20);
            bail!("{name:?} is not among the sites: {}", known.join(", "));
        }
    }
    Ok(chosen)
}

/// Returns the severity of the worst open finding that was listed.
fn write(
    args: &Args,
    reader: &Reader,
    filter: &Filter,
    mut out: impl Write,
) -> Result<Option<Severity>, ReportError> {
    let limit = |default: u32| args.limit.unwrap_or(default);
    let depth = |causes, examples| Depth {
        causes: limit(causes) as usize,
        examples: limit(examples) as usize,
    };
    // Whoever asks for one kind of finding has no use for redirects.
    let redirects =
        |default| match args.rule.is_empty() && args.severity.is_none() && !args.resolved {
            true => Redirects::read(reader, filter, limit(default)),
            false => Ok(Vec::new()),
        };
    let encoding = match args.format {
        Format::Json => Encoding::Json,
        Format::Csv => Encoding::Csv,
        Format::Html => return html::write(reader, filter, depth(50, 500), redirects(100)?, out),
        Format::Table => {
            let summary = (!args.redirects)
                .then(|| Summary::read(reader, filter, depth(10, 3)))
                .transpose()?;
            table::write(
                summary.as_ref(),
                &redirects(if args.redirects { 100 } else { 10 })?,
                Timestamp::now(),
                &mut out,
            )?;
            return Ok(summary.and_then(|it| it.worst_open()));
        }
    };
    if args.redirects {
        records::redirects(
            redirects(u32::MAX)?.iter().flat_map(|it| &it.most_requested),
            encoding,
            out,
        )?;
        return Ok(None);
    }
    records::findings(reader, filter, encoding, out)
}
