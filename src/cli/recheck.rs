//! `canonry report --recheck`

use anyhow::{Context, anyhow, ensure};

use super::exit::tell;
use super::request::block_on;
use crate::config::Config;
use crate::engine::finding::PageReport;
use crate::engine::policy::Policy;
use crate::layer::HtmlLayer;
use crate::monitor::recheck::recheck;
use crate::monitor::report::text::{counted, number, plain};
use crate::monitor::store::{Filter, Reader, Recorder, Settings};
use crate::proxy::Sites;

/// How many of the URLs that gave no answer are named.
const NAMED: usize = 5;

/// Asks for the pages of the open findings that `filter` takes, and stores what they show.
pub(super) fn run(config: &Config, filter: &Filter) -> anyhow::Result<()> {
    let database = config.findings.database.as_ref().context("findings.database is off")?;
    let urls = Reader::open(database).and_then(|reader| reader.to_recheck(filter));
    let urls = urls.with_context(|| format!("cannot read {}", database.display()))?;
    let recorder = Recorder::start(database, Settings::of(config), Box::new(|_, _, _| {}));
    let pages = |policy: &Policy| {
        let (recorder, site) = (recorder.clone(), policy.origin().to_owned());
        HtmlLayer::new(policy.clone(), move |report: &PageReport| recorder.page(&site, report))
    };
    let sites = Sites::new(config.clone(), pages, None).context("cannot recheck")?;
    let outcome = block_on(recheck(&sites, &recorder, &urls));
    recorder.close();
    let outcome = outcome?
        .map_err(|cause| anyhow!("cannot store the results in {}: {cause}", database.display()))?;

    for (url, cause) in outcome.failed.iter().take(NAMED) {
        tell(plain(&format!("warning: cannot recheck {url}: {cause}")));
    }
    let answered = outcome.asked - outcome.failed.len();
    let mut note = format!("Rechecked {}", counted(answered as u64, "URL"));
    for (count, what) in [
        (outcome.failed.len(), "failed"),
        (outcome.skipped, "left alone, since asking could spend a link or change something"),
        (urls.len() - outcome.asked - outcome.skipped, "not reached"),
    ] {
        if count > 0 {
            note += &format!("; {} {what}", number(count as u64));
        }
    }
    tell(note + ".");
    ensure!(answered > 0 || outcome.failed.is_empty(), "the origin answered none of them");
    Ok(())
}
