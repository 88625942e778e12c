//! `canonry explain`

use std::ffi::OsString;
use std::io::{self, Write};

use http::{Method, StatusCode};
use serde::Serialize;

use super::args::{self, ConfigArg, LineFormat};
use super::exit::Exit;
use super::input::{self, Output};
use crate::config::Purpose;
use crate::engine::policy::{Decision, Refused, Target, Trace, typed_url};
use crate::monitor::store::{Move, Reader};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    file: ConfigArg,
    /// The request's method
    #[arg(short = 'X', long, default_value = "GET", value_parser = |text: &str| text.to_ascii_uppercase().parse::<Method>())]
    method: Method,
    /// How to print each decision
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: LineFormat,
    /// URLs, or paths on the first site; without any, lines are read from stdin
    #[arg(value_name = "URL")]
    urls: Vec<OsString>,
}

#[derive(Serialize)]
struct Explanation<'a> {
    url: &'a str,
    action: &'static str,
    status: Option<u16>,
    location: Option<&'a str>,
    canonical: Option<&'a str>,
    steps: Vec<String>,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let config = args::load(&args.file.config, Purpose::Inspect)?;
    // Moves are in the findings database, which only a site that learns them has to open.
    let learns = config.sites.iter().any(|it| it.policy.learns());
    let reader = learns.then(|| Reader::if_any(&config)).transpose()?;
    input::each_url(&args.urls, |line, out| {
        if line == Ok("") {
            return Ok(None);
        }
        let typed = line.unwrap_or_default();
        let (home, url_bytes) = (config.sites[0].policy.origin(), config.limits.url_bytes);
        let sent =
            line.map_err(Refused::malformed).and_then(|it| typed_url(it, home, url_bytes, true));
        let (decision, trace) = sent.as_ref().map_or_else(Refused::explain, |url| {
            let site = config.site_for(Target::parse(url).map_or("", |it| it.authority));
            site.policy.explain(&args.method, url)
        });
        let mut row = Explanation::new(typed, &decision, &trace);
        if let Some(url) = sent.as_ref().ok().filter(|&url| url != typed) {
            row.steps.insert(0, format!("browser: asks for {url}"));
        }
        if let Some((reader, canonical)) = reader.as_ref().zip(decision.canonical())
            && Target::navigates(&args.method)
            && let Ok(Some(Move { to, why, active: true, .. })) = reader.move_of(canonical)
        {
            row.steps.push(format!(
                "learned: may follow; while the origin lacks the page, the visitor goes to {to}, found by {why}"
            ));
        }
        match args.format {
            LineFormat::Json => writeln!(out, "{}", serde_json::to_string(&row)?)?,
            LineFormat::Text => row.print(&args.method, out)?,
        }
        Ok(sent
            .err()
            .filter(|it| it.status == StatusCode::BAD_REQUEST)
            .map(|it| it.cause.to_owned()))
    })
}

impl<'a> Explanation<'a> {
    fn new(url: &'a str, decision: &'a Decision, trace: &Trace) -> Self {
        let fold = "fold: may follow; if the origin redirects the target, the visitor goes there";
        let steps = trace.steps().iter().map(ToString::to_string);
        Self {
            url,
            action: decision.action().name(),
            status: decision.status().map(|status| status.as_u16()),
            location: decision.location(),
            canonical: decision.canonical(),
            steps: steps.chain(decision.may_fold().then(|| fold.to_owned())).collect(),
        }
    }

    fn print(&self, method: &Method, out: &mut Output) -> io::Result<()> {
        writeln!(out, "{method} {}", self.url.replace(char::is_control, "\u{FFFD}"))?;
        for step in &self.steps {
            writeln!(out, "    {}", step.replace(char::is_control, "\u{FFFD}"))?;
        }
        match (self.status, self.location) {
            (Some(status), Some(location)) => writeln!(out, "  redirect {status} {location}")?,
            (Some(status), None) => writeln!(out, "  {} {status}", self.action)?,
            (None, _) => writeln!(out, "  pass to the origin")?,
        }
        self.canonical.map_or(Ok(()), |canonical| writeln!(out, "  canonical {canonical}"))
    }
}
