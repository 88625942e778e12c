//! Opens a site's redirect maps.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::diagnostic::{ConfigError, Diagnostic};
use super::text_file::has_extension;
use crate::engine::policy::map::file as map_file;
use crate::engine::policy::{MapBuilder, Policy, Problem};

pub(super) const MAX_BYTES: u64 = 512 << 20;
const SPREADSHEETS: [&str; 5] = ["xlsx", "xlsm", "xls", "ods", "numbers"];

/// The policy with these files as its map, and their warnings and errors. `edited` is the name and
/// the text of the dashboard's file, which comes last.
pub(super) fn load(
    paths: &[PathBuf],
    edited: Option<(&str, &str)>,
    policy: &Policy,
) -> (Policy, Vec<Diagnostic>, Vec<Diagnostic>) {
    let mut builder = MapBuilder::new(policy);
    for path in paths {
        builder.start_file(&path.display().to_string());
        if let Err(cause) = read_file(path, &mut builder) {
            builder.error(
                0,
                &format!("cannot read this map: {cause}"),
                "name a CSV file with the columns from, to and status",
            );
        }
        if builder.is_full() {
            break;
        }
    }
    let (policy, problems) = finish(builder, edited);
    let of_kind = |is_error| {
        problems.iter().filter(|it| it.is_error == is_error).map(Diagnostic::in_map).collect()
    };
    (policy, of_kind(false), of_kind(true))
}

/// The policy with a new text for the dashboard's file. The other files stay as they were read.
pub(super) fn amend(policy: &Policy, name: &str, text: &str) -> (Policy, Vec<Problem>) {
    finish(MapBuilder::without_file(policy, name).listing_all_faults(), Some((name, text)))
}

fn finish(mut builder: MapBuilder<'_>, edited: Option<(&str, &str)>) -> (Policy, Vec<Problem>) {
    let Some((name, text)) = edited.filter(|(_, text)| !text.is_empty()) else {
        return builder.finish();
    };
    builder.start_file(name);
    if let Err(cause) = map_file::read(text.as_bytes(), &mut builder) {
        builder.error(0, &format!("cannot read this map: {cause}"), "save it as CSV");
    }
    let (policy, mut problems) = builder.finish();
    // It is no cause for a warning that this file has no rows left.
    problems.retain(|it| it.is_error || it.line > 0 || it.key != name);
    (policy, problems)
}

/// The policy with this one file in place of its own maps, and the file's warnings.
pub(crate) fn read_map(
    path: &Path,
    policy: &Policy,
) -> Result<(Policy, Vec<Diagnostic>), ConfigError> {
    let (policy, warnings, errors) = load(&[path.to_owned()], None, policy);
    if errors.is_empty() { Ok((policy, warnings)) } else { Err(ConfigError(errors)) }
}

fn read_file(path: &Path, builder: &mut MapBuilder<'_>) -> io::Result<()> {
    if has_extension(path, &SPREADSHEETS) {
        return Err(io::Error::other("it is a spreadsheet; save it as CSV"));
    }
    let too_large = || io::Error::other("it is larger than 512 MiB; split it");
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(too_large());
    }
    // A pipe has no length to check first.
    let mut file = file.take(MAX_BYTES + 1);
    map_file::read(&mut file, builder)?;
    if file.limit() == 0 { Err(too_large()) } else { Ok(()) }
}
