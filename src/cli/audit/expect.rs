//! `canonry audit --expect`: proves a redirect map row by row.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use url::{Position, Url};

use super::live::{self, LiveArgs, progress_bar};
use super::print::Format;
use super::sites::Sites;
use crate::cli::exit::{Exit, tell};
use crate::cli::request::block_on;
use crate::config::read_map;
use crate::crawl::audit::expect::{Expect, NOINDEX, TargetPattern};
use crate::crawl::fetch::list::List;
use crate::crawl::fetch::{FetchOptions, RemoteSite};
use crate::engine::input::decode;
use crate::engine::policy::{LiteralRow, Policy};
use crate::engine::privacy::mask;
use crate::engine::url::host::www_twin;
use crate::monitor::report::records::Lines;
use crate::monitor::report::text::{counted, number, plain};

#[derive(Serialize)]
struct Outcome<'a> {
    from: &'a str,
    to: Option<&'a str>,
    line: u32,
    ok: bool,
    problem: Option<&'a str>,
}

/// `target` is the URL on the command line, which says whose map `file` is.
pub(super) fn run(
    file: &Path,
    target: Option<Url>,
    sites: Sites<'_>,
    args: &LiveArgs,
    format: Format,
    allow_noindex: &[TargetPattern],
) -> anyhow::Result<Exit> {
    if format == Format::Html {
        bail!("--expect prints a table, JSON or CSV");
    }
    let (options, limits) = (args.limits.requests.options(), args.limits.options(false));
    let site = open(&target.map_or_else(|| site_of(file, sites), Ok)?, sites, &options)?;
    let own = site.policy().context("the site has no policy")?;
    let (map, warnings) = read_map(file, own)?;
    warnings.iter().for_each(|warning| tell(format_args!("{warning}\n")));
    let total = map.map_rows().count();
    if total == 0 {
        bail!("{} has no literal row to ask for", file.display());
    }
    let open_other = |url: &Url| match sites.find(url).filter(|site| site.policy.owns(url)) {
        Some(other) => sites.open(url, Some(other), &options),
        // `--header` may hold a password, which is for the user's own sites only.
        None => sites.open(url, None, &FetchOptions { headers: <_>::default(), ..options.clone() }),
    };
    let (spelling, targets) = (&own.with_map("", [])?, Default::default());
    let expect = &Expect { site: &site, spelling, open_other: &open_other, allow_noindex, targets };

    let asked = total.min(limits.max_pages);
    let open_lines = |encoding| Lines::new(encoding, io::stdout(), "from to line ok problem");
    let mut lines = format.encoding().map(open_lines).transpose()?;
    let (bar, mut failed, mut has_noindex) = (progress_bar(), 0, false);
    bar.set_length(asked as u64);
    block_on(async {
        let rows = stream::iter(map.map_rows().take(asked));
        let answers = rows.map(|row| async move { (expect.problem(&row).await, row) });
        let mut answers = answers.buffered(limits.concurrency);
        while let Some((problem, row)) = answers.next().await {
            let problem = match problem {
                // An old domain that no longer answers fails only its own rows.
                Err(cause) if cause.is_unreachable() && row.from.starts_with(own.origin()) => {
                    bail!("cannot ask {}: {cause}", own.origin())
                }
                Err(cause) => Some(format!("it gives no answer: {cause}")),
                Ok(problem) => problem,
            };
            failed += u64::from(problem.is_some());
            has_noindex |= problem.as_ref().is_some_and(|it| it.ends_with(NOINDEX));
            bar.suspend(|| print(lines.as_mut(), &row, problem.as_deref()))?;
            bar.inc(1);
        }
        Ok(())
    })??;
    bar.finish_and_clear();
    if format == Format::Table {
        let outcome = if failed == 0 { "none".to_owned() } else { number(failed) };
        tell(format_args!("Checked {}: {outcome} failed.", counted(asked as u64, "row")));
        if has_noindex {
            tell(format_args!(
                "For a target that is meant to be noindex, add --allow-noindex PATH."
            ));
        }
    }
    if asked < total {
        bail!(
            "{} went unchecked; --max-pages raises the limit",
            counted((total - asked) as u64, "row")
        );
    }
    Ok(if failed == 0 { Exit::Clean } else { Exit::Findings })
}

/// The site whose map `file` is, when the command line names none.
fn site_of(file: &Path, sites: Sites<'_>) -> anyhow::Result<Url> {
    let is_file = |map: &Path| map.canonicalize().ok() == file.canonicalize().ok();
    let owner = match sites.all() {
        [only] => Some(only),
        all => all.iter().find(|site| site.maps.iter().any(|map| is_file(map))),
    };
    if let Some(owner) = owner {
        return Ok(owner.policy.origin().parse()?);
    }
    let bytes =
        live::read(file).map_err(|cause| anyhow!("cannot read {}: {cause}", file.display()))?;
    let mut entries = List::parse(&decode(&bytes), true, None).entries.into_iter();
    entries
        .find_map(|it| it.url.ok())
        .context("name the site by its URL, or give its policy file with --config")
}

/// A site that is in no policy file gets a policy that moves nothing, to read its map with.
fn open(url: &Url, sites: Sites<'_>, options: &FetchOptions) -> anyhow::Result<RemoteSite> {
    if let Some(site) = sites.find(url) {
        return Ok(sites.open(url, Some(site), options)?);
    }
    let origin = toml::Value::from(&url[..Position::BeforePath]);
    let twin = toml::Value::from(Vec::from_iter(url.host_str().and_then(www_twin)));
    let policy = Policy::from_toml(&format!("site = {{ url = {origin}, aliases = {twin} }}"))?;
    Ok(RemoteSite::public(url, Some(&policy), options)?)
}

/// Prints a row's outcome as a record or, without `lines`, in words if the row failed.
fn print(
    lines: Option<&mut Lines<io::Stdout>>,
    row: &LiteralRow,
    problem: Option<&str>,
) -> io::Result<()> {
    let (from, to, problem) = (mask(&row.from), row.to.as_deref().map(mask), problem.map(mask));
    let (to, problem) = (to.as_deref(), problem.as_deref());
    let Some(lines) = lines else {
        let said = problem.map(|problem| format!("{}: {from}: {problem}", row.place));
        return said.map_or(Ok(()), |said| writeln!(io::stdout(), "{}", plain(&said)));
    };
    lines.write(&Outcome {
        from: &from,
        to,
        line: row.place.line,
        ok: problem.is_none(),
        problem,
    })?;
    lines.flush()
}
