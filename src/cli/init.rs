//! `canonry init`

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::ValueEnum;

use super::exit::{self, Exit};
use super::request::{self, RequestArgs};
use crate::config::{self, Limits, Origin, Purpose};
use crate::crawl::fetch::RemoteSite;
use crate::crawl::probe::{Conventions, conventions};
use crate::engine::policy::values::{Address, BaseUrl};
use crate::engine::policy::{Policy, TrailingSlash};
use crate::engine::url::host::www_twin;
use crate::monitor::report::text::plain;

const PLACEHOLDER_ORIGIN: &str = "http://127.0.0.1:8080";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The site's one address, such as https://www.example.com
    #[arg(long, value_name = "URL")]
    site: BaseUrl,
    /// The server behind canonry. It is asked what kind of site it runs
    #[arg(long, value_name = "URL")]
    origin: Option<Address>,
    /// Use this preset, whatever the origin is
    #[arg(long, value_enum, ignore_case = true)]
    preset: Option<Preset>,
    /// Use this convention, whatever the origin does
    #[arg(long, value_enum, ignore_case = true)]
    trailing_slash: Option<Slash>,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8000")]
    listen: SocketAddr,
    /// The address or range of a TLS terminator in front [default for https: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    trusted_proxy: Vec<String>,
    /// Do not ask the origin anything
    #[arg(long)]
    no_probe: bool,
    /// The file to write, which must not exist; `-` is stdout
    #[arg(
        short,
        long,
        visible_alias = "output",
        short_alias = 'o',
        value_name = "FILE",
        default_value = "canonry.toml"
    )]
    config: PathBuf,
    #[command(flatten)]
    requests: RequestArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Preset {
    Wordpress,
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum Slash {
    Add,
    Remove,
    Keep,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let (path, to_stdout) = (&args.config, args.config == Path::new("-"));
    if !to_stdout && path.symlink_metadata().is_ok() {
        bail!("{} exists and is left as it is; name another file with --config", path.display());
    }
    let conventions = match &args.origin {
        Some(origin) if !args.no_probe => ask(&args, origin)?,
        _ => None,
    };
    let text = policy_text(&args, conventions.as_ref())?;
    config::from_text("the new policy", &text, Path::new(""), Purpose::Serve)?;
    if to_stdout {
        io::stdout().write_all(text.as_bytes())?;
        return Ok(Exit::Clean);
    }
    let file = OpenOptions::new().write(true).create_new(true).open(path);
    let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    let is_default = path == Path::new("canonry.toml");
    let flag = if is_default { String::new() } else { format!(" --config {}", path.display()) };
    exit::tell(format_args!(
        "Wrote {}, set to a dry run. Next:\n  canonry probe{flag}\n  canonry serve{flag}\n  canonry report{flag}",
        path.display()
    ));
    Ok(Exit::Clean)
}

/// Returns `None` if the origin cannot be asked. The file is then written from the flags alone.
fn ask(args: &Args, origin: &Address) -> anyhow::Result<Option<Conventions>> {
    let policy = Policy::from_toml(&format!("[site]\n{}", site_lines(&args.site)))?;
    let asked = request::block_on(async {
        let (origin, options) = (Origin::at(origin.clone()), args.requests.options());
        let site = RemoteSite::behind(&policy, &origin, Limits::default(), &options)?;
        conventions(&site, &policy).await
    })?;
    match &asked {
        Err(cause) => {
            exit::tell(format_args!("warning: {cause}; the policy is written from the flags alone"))
        }
        Ok(Conventions { believes_in: Some(other), .. }) => exit::tell(format_args!(
            "warning: the origin believes that it is {}; check --site, or change the origin's address",
            plain(other)
        )),
        Ok(_) => {}
    }
    if let Ok(Conventions { without_pages: Some(status), is_wordpress, .. }) = &asked {
        let but = if *is_wordpress { " but WordPress" } else { "" };
        exit::tell(format_args!(
            "warning: the origin answers {status} and showed no page, so nothing{but} was detected; \
             check the new policy, or give --preset and --trailing-slash"
        ));
    }
    Ok(asked.ok())
}

fn site_lines(site: &BaseUrl) -> String {
    let aliases = toml::Value::from(Vec::from_iter(www_twin(&site.host)));
    format!("url = {}\naliases = {aliases} # other hosts, which redirect here", quoted(site))
}

fn policy_text(args: &Args, conventions: Option<&Conventions>) -> anyhow::Result<String> {
    let detected = conventions.is_some_and(|it| it.is_wordpress);
    let is_wordpress = args.preset.map_or(detected, |preset| preset == Preset::Wordpress);
    let preset = if is_wordpress {
        "preset = \"wordpress\" # leaves the admin pages, the API and uploads alone\n"
    } else {
        ""
    };
    let learn = match is_wordpress {
        true => "learn = true # redirects the old URL of a page that is renamed\n",
        false => "",
    };
    let (slash, why) = match (args.trailing_slash, conventions.map(|it| it.trailing_slash)) {
        (Some(Slash::Add), _) => ("add", "/about redirects to /about/"),
        (Some(Slash::Remove), _) => ("remove", "/about/ redirects to /about"),
        (None, Some(TrailingSlash::Add)) => ("add", "as the origin's own pages have it"),
        (None, Some(TrailingSlash::Remove)) => ("remove", "as the origin's own pages have it"),
        (None, Some(TrailingSlash::Keep)) => {
            ("keep", "the origin showed no one convention; or \"add\", \"remove\"")
        }
        (None, None) if is_wordpress => ("add", "\"remove\" if permalinks do not end in a slash"),
        _ => ("keep", "or \"add\", \"remove\""),
    };
    let origin = match &args.origin {
        // A relative path in the policy would be read from the policy's folder, not from here.
        Some(Address::Unix(path)) => quoted(Address::Unix(std::path::absolute(path)?)),
        Some(address) => quoted(address),
        None => format!("{} # change this to the site's own server", quoted(PLACEHOLDER_ORIGIN)),
    };
    let proxies = match &args.trusted_proxy[..] {
        [] if args.site.https => vec!["127.0.0.1".to_owned()],
        given => given.to_vec(),
    };
    Ok(format!(
        r#"# Run `canonry probe` after each change here, to ask the origin whether it is safe.

[site]
{site}
{preset}
[origin]
url = {origin}
# Set this to the number of PHP workers (pm.max_children, or Apache's MaxRequestWorkers). In a rush,
# visitors then wait here in order, and no page is rendered for those who give up.
# max_requests = 32

[path]
trailing_slash = "{slash}" # {why}

[redirect]
dry_run = true # changes nothing yet; set to false once `canonry report` looks right
{learn}
[html]
mode = "verify" # only reports; "inject" adds missing tags, "repair" also mends broken ones

[server]
listen = [{listen}]
trusted_proxies = {proxies} # whose X-Forwarded-Proto counts: a TLS terminator or CDN in front

# [admin] # the dashboard
# listen = "127.0.0.1:9090"
# token_file = "admin.token"
# edits = "edits"
"#,
        site = site_lines(&args.site),
        listen = quoted(args.listen),
        proxies = toml::Value::from(proxies),
    ))
}

fn quoted(value: impl ToString) -> String {
    toml::Value::from(value.to_string()).to_string()
}
