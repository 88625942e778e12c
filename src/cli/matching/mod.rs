//! `canonry match`: reads the two sides of a migration, and prints where each old page went.

mod files;
mod live;
mod output;
mod records;
mod side;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;

use self::live::LiveArgs;
use self::side::{Age, Side};
use super::audit::{progress_bar, without_credentials};
use super::exit::{Exit, tell};
use crate::crawl::fetch::list;
use crate::engine::matching::{Migration, Reason};
use crate::monitor::report::text::{counted, number, plain};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The old site: its URL, a sitemap, a list or table of URLs, JSON lines, a folder of saved
    /// pages, a findings database, or `-` for standard input
    old: PathBuf,
    /// The new site, in any of the same forms
    new: PathBuf,
    /// How to print the matches
    #[arg(long, value_enum, default_value = "map", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    live: LiveArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A redirect map, with the unsure matches as comments
    #[value(alias = "csv")]
    Map,
    /// One object per old URL
    Json,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    if args.old == Path::new("-") && args.new == Path::new("-") {
        bail!("only one side can come from standard input");
    }
    // A mistyped file name should not wait for the end of a crawl.
    let (old, new) = if list::is_url(&args.old.to_string_lossy()) {
        let new = read(&args.new, Age::New, &args.live)?;
        (read(&args.old, Age::Old, &args.live)?, new)
    } else {
        (read(&args.old, Age::Old, &args.live)?, read(&args.new, Age::New, &args.live)?)
    };
    let exit = if old.is_whole() && new.is_whole() { Exit::Clean } else { Exit::Findings };
    let (old, new, bar) = (old.into_pages(), new.into_pages(), progress_bar());
    bar.set_length(old.len() as u64);
    let mut migration = Migration::new(old, new, || bar.inc(1));
    let map = migration.map().context("cannot try the map")?;
    bar.finish_and_clear();
    // A match that no row can express is for a person to settle.
    map.undecided.iter().for_each(|&old| migration.matches[old].is_sure = false);

    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        Format::Map => output::map(&migration, &map, &mut out)?,
        Format::Json => output::json(&migration, &mut out)?,
    }
    out.flush()?;
    for host in &map.aliases {
        tell(format_args!("note: some old URLs are on {}; add it to site.aliases", plain(host)));
    }
    tell(summary(&migration));
    Ok(exit)
}

fn read(source: &Path, age: Age, options: &LiveArgs) -> anyhow::Result<Side> {
    let written = source.to_string_lossy();
    let name = plain(&without_credentials(&written)).into_owned();
    let mut side = Side::new(name.clone(), age);
    let outcome = match list::is_url(written.trim()) {
        true => live::read(written.trim(), options, &mut side),
        false => files::read(source, options, &mut side),
    };
    outcome.with_context(|| format!("cannot read {name}"))?;
    ensure!(side.urls().next().is_some(), "cannot read {name}: it has no pages");
    Ok(side)
}

fn summary(migration: &Migration) -> String {
    let all = &migration.matches;
    let kept = all.iter().filter(|it| it.reason == Reason::Exists).count();
    let unsure = all.iter().filter(|it| !it.is_sure).count();
    let old = counted(all.len() as u64, "old URL");
    let [kept, sure, unsure] =
        [kept, all.len() - kept - unsure, unsure].map(|it| number(it as u64));
    format!("{old}: {kept} unchanged, {sure} matched for sure, {unsure} to review")
}
