//! The flags of `canonry report`.

use std::path::PathBuf;

use clap::ValueEnum;

use crate::cli::args::FailOn;
use crate::config::RuleName;
use crate::engine::finding::{RuleId, Severity};
use crate::monitor::report::Span;
use crate::monitor::store::agent_named;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The policy file, which names the database [default: canonry.toml]
    #[arg(short, long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// A database to read. Several, such as those of replicas, are merged
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    pub(super) database: Vec<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    pub(super) format: Format,
    /// Only this site, by its host or URL
    #[arg(long, value_name = "SITE", value_delimiter = ',')]
    pub(super) site: Vec<String>,
    /// Only this rule
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule)]
    pub(super) rule: Vec<RuleId>,
    /// Only this severity and worse: info, low, medium or high
    #[arg(long, value_name = "SEVERITY", value_parser = severity)]
    pub(super) severity: Option<Severity>,
    /// Only from this time on: an age such as 7d, a day such as 2026-03-01, or a month, in UTC
    #[arg(long, value_name = "TIME")]
    pub(super) since: Option<Span>,
    /// Only up to this time; a day or a month is included whole
    #[arg(long, value_name = "TIME")]
    pub(super) until: Option<Span>,
    /// Only findings with this text in their page, rule, message, culprit or blame
    #[arg(long, value_name = "TEXT")]
    pub(super) search: Option<String>,
    /// List the resolved findings in place of the open ones
    #[arg(long, conflicts_with = "all")]
    pub(super) resolved: bool,
    /// List the resolved findings too
    #[arg(long)]
    pub(super) all: bool,
    /// List the findings that [[ignore]] hides, with their reasons
    #[arg(long)]
    pub(super) ignored: bool,
    /// List incidents: each cause once, with its dates
    #[arg(long)]
    pub(super) incidents: bool,
    /// First ask the origin for the pages of the open findings, and store what they show
    #[arg(long, conflicts_with_all = ["database", "redirects", "not_found", "ignored"])]
    pub(super) recheck: bool,
    /// List only the redirects, real and of a dry run
    #[arg(long, conflicts_with_all = ABOUT_FINDINGS)]
    pub(super) redirects: bool,
    /// List the URLs that the origin answers with 404 or 410
    #[arg(long, conflicts_with_all = ABOUT_FINDINGS, conflicts_with = "redirects")]
    pub(super) not_found: bool,
    /// List what has changed on known pages: status, canonical, indexable and title
    #[arg(long, conflicts_with_all = ABOUT_FINDINGS, conflicts_with_all = ["redirects", "not_found", "recheck"])]
    pub(super) changes: bool,
    /// List the known pages that have been found at a new URL
    #[arg(long, conflicts_with_all = ABOUT_FINDINGS, conflicts_with_all = ["redirects", "not_found", "recheck", "changes"])]
    pub(super) moves: bool,
    /// Only the URLs not found that this crawler asked for, such as googlebot
    #[arg(long, value_name = "NAME", requires = "not_found", value_parser = agent_named)]
    pub(super) agent: Option<&'static str>,
    /// The most culprits of a rule, pages of a culprit, incidents, redirects or URLs to list
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) limit: Option<u32>,
    /// The least severity of an open finding that makes the exit status 1
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "medium", ignore_case = true)]
    pub(super) fail_on: FailOn,
}

const ABOUT_FINDINGS: [&str; 6] = ["rule", "severity", "resolved", "all", "ignored", "incidents"];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    #[value(alias = "text")]
    Table,
    /// One object per line
    Json,
    Csv,
    /// One file that needs nothing else
    Html,
    /// With --not-found or --moves: rows of a redirect map
    Map,
}

impl Args {
    pub(super) fn limit(&self, default: usize) -> usize {
        self.limit.map_or(default, |limit| limit as usize)
    }
}

fn rule(text: &str) -> Result<RuleId, String> {
    text.parse().map(|RuleName(rule)| rule)
}

fn severity(text: &str) -> Result<Severity, &'static str> {
    Severity::from_name(text).ok_or("use info, low, medium or high")
}
