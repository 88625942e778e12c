//! `canonry import`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use clap::ValueEnum;

use super::exit::{self, Exit};
use crate::config::text_file;
use crate::engine::policy::map::file::foreign::{Tool, own};
use crate::engine::policy::map::import::{self, Format, Place};
use crate::engine::policy::values::BaseUrl;

/// How much of a line is quoted in a note.
const QUOTED_LETTERS: usize = 200;

#[derive(clap::Args)]
pub(super) struct Args {
    /// An .htaccess or _redirects file, an nginx map, or a WordPress plugin's export
    file: PathBuf,
    /// The file's format, where neither its name nor its content tells
    #[arg(long, value_enum, ignore_case = true)]
    from: Option<Server>,
    /// The URL path of the folder that the .htaccess file is in [default: its RewriteBase, or /]
    #[arg(long, value_name = "PATH")]
    base: Option<String>,
    /// The site's own URL, which decides an .htaccess file's conditions on scheme and host
    #[arg(long, value_name = "URL")]
    site: Option<BaseUrl>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Server {
    Htaccess,
    Netlify,
    Redirection,
    RankMath,
    Yoast,
    Nginx,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let name = args.file.display().to_string();
    let text = text_file::read(&args.file).with_context(|| format!("cannot read {name}"))?;
    // The rows of `canonry export` come first, as its block does in a file.
    let (mut rows, rest) = own::split(&text).unwrap_or_else(|| (Vec::new(), text.clone()));
    let format = match args.from.or_else(|| by_name(&args.file)) {
        Some(Server::Htaccess) => {
            Format::Htaccess(Place { folder: args.base.as_deref(), site: args.site.as_ref() })
        }
        Some(_) if args.base.is_some() || args.site.is_some() => {
            bail!("--base and --site are for an .htaccess file")
        }
        Some(Server::Netlify) => Format::Netlify,
        Some(Server::Redirection) => Format::Export(Tool::Redirection),
        Some(Server::RankMath) => Format::Export(Tool::RankMath),
        Some(Server::Yoast) => Format::Export(Tool::Yoast),
        Some(Server::Nginx) => Format::Export(Tool::Nginx),
        None if rest != text && Tool::of(&rest).is_none() => Format::Htaccess(Place::default()),
        None => Format::Export(Tool::of(&text).with_context(|| {
            let others = "netlify, redirection, rank-math, yoast or nginx";
            format!("cannot tell the format of {name}; add --from htaccess, {others}")
        })?),
    };
    let (others, notes) = import::convert(&name, &rest, format)
        .map_err(|cause| anyhow!("cannot import {name}: {cause}"))?;
    rows.extend(others);

    let lines: Vec<_> = text.lines().collect();
    for note in &notes {
        let label = note.label();
        let line = lines.get((note.line as usize).saturating_sub(1)).map_or("", |it| it.trim());
        let line: String = line.replace('\t', " ").chars().take(QUOTED_LETTERS).collect();
        let [text, line] = [&note.text, &line].map(|it| it.replace(char::is_control, "\u{FFFD}"));
        exit::tell(format_args!("{name}:{}: {label}: {text}\n    {line}", note.line));
    }
    if rows.is_empty() && notes.is_empty() {
        exit::tell(format_args!("warning: {name} has no redirects"));
    }
    let mut table = Vec::new();
    import::write_csv(&rows, &mut table)?;
    io::stdout().write_all(&table)?;
    Ok(if notes.iter().any(|note| note.is_loss()) { Exit::Findings } else { Exit::Clean })
}

fn by_name(path: &Path) -> Option<Server> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    if name.contains("htaccess") {
        Some(Server::Htaccess)
    } else {
        name.contains("_redirects").then_some(Server::Netlify)
    }
}
