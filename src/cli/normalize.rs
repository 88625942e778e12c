//! `canonry normalize`

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use super::args;
use super::exit::Exit;
use super::input;
use crate::config::{Config, Purpose};
use crate::engine::policy::names::{Name, NameSet};
use crate::engine::url::{UrlError, query, readable::readable, rewrite};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A policy file; its site's own URLs become their canonical URL
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Drop campaign and click parameters, such as utm_source and gclid
    #[arg(long)]
    strip_tracking: bool,
    /// Print each result once; this keeps them all in memory
    #[arg(long)]
    unique: bool,
    /// Print hosts and paths as readable text, not Punycode and escapes
    #[arg(long)]
    unicode: bool,
    /// Absolute URLs; without any, lines are read from stdin
    #[arg(value_name = "URL")]
    urls: Vec<OsString>,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let config = args.config.map(|path| args::load(&path, Purpose::Inspect)).transpose()?;
    let strip = args.strip_tracking.then(|| NameSet::any_case(&[Name::tracking()]));
    let mut seen = HashSet::<Box<str>>::new();
    input::each_url(&args.urls, |line, out| {
        let result = match line {
            Ok("") => Ok(String::new()),
            Ok(line) => {
                normalize(line, config.as_ref(), strip.as_ref()).map_err(|cause| cause.to_string())
            }
            Err(cause) => Err(cause.to_owned()),
        };
        let url = match result {
            Ok(url) if args.unique && (url.is_empty() || !seen.insert(url.as_str().into())) => {
                return Ok(None);
            }
            Ok(url) if args.unicode => readable(&url),
            Ok(url) => url,
            Err(cause) => return out.write_all(b"\n").map(|()| Some(cause)),
        };
        out.write_all(url.as_bytes())?;
        out.write_all(b"\n").map(|()| None)
    })
}

fn normalize(
    line: &str,
    config: Option<&Config>,
    strip: Option<&NameSet>,
) -> Result<String, UrlError> {
    rewrite(line, |url| {
        let without = |(names, sent): (&NameSet, _)| query::without(sent, |it| names.contains(it));
        let kept = strip.zip(url.query).and_then(without);
        let mut url = url;
        if let Some(kept) = &kept {
            url.query = Some(kept.as_str()).filter(|it| !it.is_empty());
        }
        let Some(config) = config else { return url.normalized() };
        config.site_for(url.web_host.unwrap_or_default()).policy.normalize_parts(url)
    })
}
