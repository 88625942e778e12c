//! Gathers what an audit sees, has the findings store judge it, and sums it up.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::bail;
use indicatif::ProgressBar;
use url::Url;

use super::print::{self, Format};
use super::results::{Checked, Results};
use crate::cli::args::FailOn;
use crate::cli::exit::{Exit, tell};
use crate::config::Ignores;
use crate::crawl::audit::Listener;
use crate::engine::finding::{PageReport, Severity};
use crate::engine::page::Audited;
use crate::monitor::report::text::{counted, number, plain};
use crate::monitor::store::{Observation, ScratchStore, Settings};

pub(super) struct Output {
    format: Format,
    ignores: Ignores,
    store: ScratchStore,
    pages: Vec<Checked>,
    has_bad_line: bool,
    unreadable: u64,
    /// It is hidden until a crawl begins.
    pub(super) bar: ProgressBar,
}

impl Output {
    pub(super) fn new(format: Format, settings: Settings) -> anyhow::Result<Self> {
        let (ignores, store) = (settings.ignores.clone(), ScratchStore::new(settings)?);
        let (pages, bar) = (Vec::new(), ProgressBar::hidden());
        Ok(Self { format, ignores, store, pages, bar, has_bad_line: false, unreadable: 0 })
    }

    /// Keeps what is printed of a page, which has been observed already.
    fn keep(&mut self, file: Option<&str>, name: String, page: Audited) {
        self.pages.push(Checked::new(name, file, page, self.format == Format::Json));
    }

    /// Takes a saved page. `name` is its URL, or else the file's name.
    pub(super) fn file(&mut self, name: &str, file: &str, page: Audited) -> io::Result<()> {
        let site = Url::parse(name).map(|url| url.origin().ascii_serialization());
        // Files are judged one by one, since a server may answer their URLs in other ways.
        let mut findings = page.report.findings.clone();
        findings.retain(|it| !self.ignores.covers(&page.report.page, it));
        let alone = PageReport { page: name.to_owned(), findings, ..PageReport::default() };
        if page.is_page || !alone.findings.is_empty() {
            self.observe(&site.unwrap_or_default(), Observation::Page(&alone))?;
        }
        self.keep(Some(file), name.to_owned(), page);
        Ok(())
    }

    /// Names a target that could not be read. The run goes on, and fails at its end.
    pub(super) fn unreadable(&mut self, name: &str, cause: impl Display) {
        self.unreadable += 1;
        self.bar.suspend(|| tell(plain(&format!("error: cannot read {name}: {cause}"))));
    }

    /// Names a line of a list that holds no usable URL.
    pub(super) fn bad_line(&mut self, file: &str, line: u64, cause: impl Display) {
        self.has_bad_line = true;
        tell(plain(&format!("{file}: line {line}: {cause}")));
    }

    pub(super) fn finish(
        self,
        out: impl Write + IsTerminal,
        fail_on: FailOn,
    ) -> anyhow::Result<Exit> {
        let results = Results::new(self.pages, self.store.finish()?, self.ignores)?;
        let has_color =
            out.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        print::print(&results, self.format, has_color, BufWriter::new(out))?;
        if self.format == Format::Table {
            tell(summary(&results));
        }
        if self.unreadable > 0 {
            bail!("{} could not be read", counted(self.unreadable, "target"));
        }
        let fails = results.findings().any(|it| !it.repaired && fail_on.covers(it.severity));
        Ok(if fails || self.has_bad_line { Exit::Findings } else { Exit::Clean })
    }
}

impl Listener for Output {
    fn observe(&mut self, site: &str, seen: Observation<'_>) -> io::Result<()> {
        self.store.observe(site, seen).map_err(io::Error::other)
    }

    fn page(&mut self, page: Audited) {
        self.keep(None, page.report.page.clone(), page);
    }

    fn failure(&mut self, url: &str, cause: &str) {
        self.unreadable(url, cause);
    }

    fn note(&mut self, text: &str) {
        self.bar.suspend(|| tell(format_args!("note: {}", plain(text))));
    }

    fn progress(&mut self, done: usize, known: usize) {
        self.bar.set_length(known as u64);
        self.bar.set_position(done as u64);
    }
}

fn summary(results: &Results) -> String {
    let counts = Severity::ALL.into_iter().rev().filter_map(|severity| {
        let count = results.entries.iter().filter(|it| it.severity == severity).count() as u64;
        (count > 0).then(|| format!("{} {severity}", number(count)))
    });
    let counts: Vec<_> = counts.collect();
    let found = if counts.is_empty() { "no findings".to_owned() } else { counts.join(", ") };
    let count = |test: fn(&&Checked) -> bool| results.pages.iter().filter(test).count() as u64;
    let mut summary = format!("Checked {}: {found}.", counted(count(|it| it.is_page), "page"));
    let fragments = count(|it| !it.is_page && it.findings.is_empty());
    if fragments > 0 {
        let fragments = counted(fragments, "target");
        summary += &format!(" Passed over {fragments} with no HTML document in it.");
    }
    if results.ignored > 0 {
        summary += &format!(" Ignored {}.", counted(results.ignored, "finding"));
    }
    summary
}
