//! `canonry watch`

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};

use super::args::{FailOn, LineFormat, from_flags};
use super::exit::{Exit, tell};
use crate::config::{self, Config, ConfigError, Purpose};
use crate::crawl::watch::{self, Journal};
use crate::engine::finding::PageReport;
use crate::engine::policy::Policy;
use crate::layer::HtmlLayer;
use crate::monitor::report::records::{self, Encoding, INCIDENT_COLUMNS};
use crate::monitor::report::text::{counted, plain};
use crate::monitor::report::{table, worst_open};
use crate::monitor::store::{Filter, Incident, Reader, Recorder, Settings, State, Timestamp};
use crate::proxy::Sites;
use crate::server;

const DASHBOARD: &str = "127.0.0.1:9090";
/// How many incidents a table lists.
const LISTED: usize = 100;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The site to watch without a policy file, such as its home page's address
    #[arg(conflicts_with = "config")]
    url: Option<String>,
    /// The policy file
    #[arg(short, long, value_name = "FILE", default_value = "canonry.toml")]
    config: PathBuf,
    /// Run one whole round, send its alerts, print what is new, and exit
    #[arg(long)]
    once: bool,
    /// The findings database [default: findings.database, or canonry.db]
    #[arg(short, long, value_name = "FILE")]
    database: Option<PathBuf>,
    /// Requests a second [default: 2]
    #[arg(long, value_name = "N", requires = "url")]
    rate: Option<f64>,
    /// Defaults and rules for a known kind of site
    #[arg(long, value_name = "NAME", requires = "url", value_parser = ["wordpress"], ignore_case = true)]
    preset: Option<String>,
    /// How --once prints what is new
    #[arg(long, value_enum, default_value = "text", ignore_case = true, requires = "once")]
    format: LineFormat,
    /// The least severity of an open incident that makes the exit status of --once 1
    #[arg(
        long,
        value_enum,
        value_name = "SEVERITY",
        default_value = "medium",
        ignore_case = true,
        requires = "once"
    )]
    fail_on: FailOn,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    // Another program may have the usual port, such as the watch of another site.
    let is_free = args.url.is_none() || args.once || TcpListener::bind(DASHBOARD).is_ok();
    let dashboard = if is_free { DASHBOARD } else { "127.0.0.1:0" };
    let config = args.load(dashboard, None)?;
    let database = config.findings.database.clone();
    let database =
        database.context("a watch needs a database, but findings.database is \"off\"")?;
    // Rounds check pages themselves, so the layer has nothing to report.
    let pages = |policy: &Policy| HtmlLayer::new(policy.clone(), |_: &PageReport| {});
    let (sites, runtime) = (Arc::new(Sites::new(config, pages, None)?), watch::runtime()?);
    let journal = Arc::new(Journal::open(&database));
    let outcome = runtime.block_on(async {
        let contact = watch::check_first_contact(&sites, &journal).await;
        contact.map_err(|causes| anyhow::Error::msg(causes.join("\n")))?;
        match args.once {
            true => run_once(&args, &sites, &journal, &database).await.map(Some),
            false => Ok(None),
        }
    });
    // A name lookup that timed out may still be holding a thread.
    runtime.shutdown_background();
    if let Some(exit) = outcome? {
        return Ok(exit);
    }
    drop((sites, journal));
    let load = move |running: Option<&Config>| args.load(dashboard, running);
    server::run::<anyhow::Error>(load, server::Upgrades::Refused, |admin| {
        if let Some(address) = admin {
            let _ = writeln!(io::stdout(), "The dashboard is at http://{address}/");
        }
    })?;
    Ok(Exit::Clean)
}

async fn run_once(
    args: &Args,
    sites: &Arc<Sites>,
    journal: &Arc<Journal>,
    database: &Path,
) -> anyhow::Result<Exit> {
    let (config, started) = (&sites.config, Timestamp::now());
    config.warnings.iter().for_each(|warning| tell(format_args!("{warning}\n")));
    let _lock = lock(database)?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    let recorder = Recorder::start(database, Settings::with_alerts(config), Box::new(|_, _, _| {}));
    let unsent =
        watch::once(Arc::clone(sites), recorder.clone(), Arc::clone(journal), database).await;
    recorder.close();
    for cause in unsent.with_context(|| format!("cannot use {}", database.display()))? {
        tell(plain(&format!("warning: {cause}; its alerts are kept for the next run")));
    }

    let names = Vec::from_iter(config.sites.iter().map(|it| it.policy.origin().to_owned()));
    let (mut urls, mut never_reached) = (0, 0);
    for name in &names {
        let rounds = journal.of(name);
        urls += u64::from(if rounds.finished_at >= Some(started) { rounds.urls } else { 0 });
        never_reached += u64::from(!rounds.was_reached);
        if let Some(cause) = rounds.trouble() {
            tell(plain(&format!("warning: could not check {name}: {cause}")));
        }
        if let Some(problem) = &rounds.certificate {
            tell(plain(&format!("warning: the certificate of {name} {problem}")));
        }
    }
    let filter = Filter {
        sites: names,
        since: Some(started),
        state: State::Any,
        ignores: config.ignores.clone(),
        ..Filter::default()
    };
    let incidents = Reader::open(database).and_then(|it| it.incidents(&filter, Incident::EXAMPLES));
    let mut incidents = incidents.with_context(|| format!("cannot read {}", database.display()))?;
    let (worst, open) =
        (worst_open(&incidents), incidents.iter().filter(|it| it.resolved_at.is_none()).count());
    incidents.retain(|it| it.resolved_at.unwrap_or(it.opened_at) >= started);
    let mut out = io::stdout().lock();
    match args.format {
        LineFormat::Json => {
            records::write(&incidents, INCIDENT_COLUMNS, &filter, Encoding::Json, out)?;
        }
        LineFormat::Text => {
            let (urls, open) = (counted(urls, "URL"), counted(open as u64, "open incident"));
            let news = if incidents.is_empty() { "Nothing is new." } else { "This is new:\n" };
            writeln!(out, "Checked {urls}: {open}. {news}")?;
            if !incidents.is_empty() {
                table::incidents(&incidents, LISTED, out)?;
            }
        }
    }
    if never_reached > 0 {
        bail!("{} never answered; check the URL", counted(never_reached, "site"));
    }
    let fails = worst.is_some_and(|worst| args.fail_on.covers(worst));
    Ok(if fails { Exit::Findings } else { Exit::Clean })
}

/// Keeps two runs from one database, since both would send the same alerts.
fn lock(database: &Path) -> anyhow::Result<File> {
    let path = database.with_added_extension("lock");
    // The next line reports a folder that cannot be made.
    let _ = path.parent().map(std::fs::create_dir_all);
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another run is using {}", database.display()),
        // Some network file systems have no locks.
        _ => Ok(file),
    }
}

impl Args {
    fn load(&self, dashboard: &str, running: Option<&Config>) -> Result<Config, ConfigError> {
        let keys = [
            ("site.preset", self.preset.as_deref().map(Into::into)),
            ("watch.rate", self.rate.map(Into::into)),
            ("admin.listen", Some(dashboard.into())),
        ];
        let mut config = match &self.url {
            Some(url) => from_flags(url, &keys, Purpose::Watch)?,
            None => config::reload(&self.config, Purpose::Watch, running)?,
        };
        config.findings.database = self.database.clone().or(config.findings.database.take());
        Ok(config)
    }
}
