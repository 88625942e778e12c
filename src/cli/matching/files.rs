//! Reads a side from a file, a folder or standard input. A file's first bytes tell its kind.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::ensure;
use url::{Position, Url};

use super::live::{self, LiveArgs};
use super::records;
use super::side::{Age, Side};
use crate::cli::audit::{Saved, address, is_table, pages_in};
use crate::cli::input::open;
use crate::config::text_file::bytes_up_to;
use crate::crawl::fetch::sitemap::Sitemap;
use crate::engine::input;
use crate::engine::matching::Content;
use crate::engine::page::Audit;
use crate::monitor::store::Reader;

/// The limit for a file that is read whole. JSON lines are streamed.
const MAX_FILE_BYTES: usize = 1 << 30;
const SNIFFED_BYTES: u64 = 8 << 10;

pub(super) fn read(path: &Path, options: &LiveArgs, side: &mut Side) -> anyhow::Result<()> {
    if path.is_dir() {
        return folder(path, side);
    }
    let mut file = open(path)?;
    let mut start = Vec::new();
    file.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start)?;
    let (text, file) = (input::decode(&start), start.as_slice().chain(file));
    let first = text.trim_start().chars().next();
    if start.starts_with(b"SQLite format 3\0") {
        database(path, side)?;
    } else if start.starts_with(&[0x1F, 0x8B]) || first == Some('<') {
        live::add_sitemap(Sitemap::parse(&whole(file)?)?, options, side)?;
    } else {
        input::check(&text).map_err(anyhow::Error::msg)?;
        match first {
            Some('{') => records::json_lines(BufReader::new(input::utf8(file)), side)?,
            Some('[') => records::json_array(&input::decode(&whole(file)?), side)?,
            _ => {
                let text = input::decode(&whole(file)?);
                records::table(text, is_table(path), side)?;
            }
        }
    }
    if options.fetch { live::fetch_listed(options, side) } else { Ok(()) }
}

fn whole(file: impl Read) -> io::Result<Vec<u8>> {
    bytes_up_to(file, MAX_FILE_BYTES, "it is larger than 1 GiB; give it as JSON lines")
}

fn database(path: &Path, side: &mut Side) -> anyhow::Result<()> {
    let reader = Reader::open(path)?;
    let mut pages = reader.known_pages()?;
    if side.age == Age::Old {
        pages.extend(reader.lost_pages()?);
    }
    // A masked URL is not the one that visitors ask for.
    for page in pages.iter().filter(|page| !crate::engine::privacy::is_masked(&page.url)) {
        side.add(&page.url, &page.title, "")?;
    }
    Ok(())
}

/// A page's URL is its path in the folder, or its canonical if no other page names that too.
fn folder(root: &Path, side: &mut Side) -> anyhow::Result<()> {
    let files = pages_in(root, |folder, cause| side.skip(folder.display(), cause));
    ensure!(!files.is_empty(), "the folder has no .html or .htm files");
    let (site, bar) = (Url::parse("https://site.invalid/")?, crate::cli::audit::progress_bar());
    bar.set_length(files.len() as u64);
    let (mut canonicals, mut claims) = (Vec::new(), HashMap::<String, usize>::new());
    for file in bar.wrap_iter(files.iter()) {
        let Some(url) = file.strip_prefix(root).ok().and_then(|it| address(site.clone(), it))
        else {
            continue;
        };
        match File::open(file).and_then(Saved::read) {
            Ok(saved) => {
                let mut audit = Audit::file(Some(&url), None, saved.charset());
                audit.push(saved.markup());
                let content = Content::of(&audit.decode(saved.markup()));
                let page = audit.finish();
                // A page that only forwards its visitors is a redirect, and so no target.
                if page.refresh.is_some() && side.age == Age::New {
                    continue;
                }
                let canonical = page.canonical.map(|it| it[Position::BeforePath..].to_owned());
                let canonical = canonical.filter(|_| page.refresh.is_none());
                let at = side.add_read(url.path(), &content, canonical.as_deref())?;
                *claims.entry(url.path().to_owned()).or_default() += 1;
                if let Some(canonical) = canonical.filter(|it| it != url.path()) {
                    *claims.entry(canonical.clone()).or_default() += 1;
                    canonicals.push((at, canonical));
                }
            }
            Err(cause) => bar.suspend(|| side.skip(file.display(), cause)),
        }
    }
    bar.finish_and_clear();
    for (at, canonical) in canonicals.into_iter().filter(|it| claims.get(&it.1) == Some(&1)) {
        side.rename(at, canonical);
    }
    Ok(())
}
