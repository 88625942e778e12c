//! Opens a site's redirect maps.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::diagnostic::{ConfigError, Diagnostic};
use crate::engine::policy::map::file as map_file;
use crate::engine::policy::{MapBuilder, Policy};

pub(super) const MAX_BYTES: u64 = 512 << 20;
const SPREADSHEETS: [&str; 5] = ["xlsx", "xlsm", "xls", "ods", "numbers"];

/// The policy with these files as its map, and their warnings and errors.
pub(super) fn load(
    paths: &[PathBuf],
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
    let (policy, problems) = builder.finish();
    let of_kind = |is_error| {
        problems.iter().filter(|it| it.is_error == is_error).map(Diagnostic::in_map).collect()
    };
    (policy, of_kind(false), of_kind(true))
}

/// The policy with this one file in place of its own maps, and the file's warnings.
pub(crate) fn read_map(
    path: &Path,
    policy: &Policy,
) -> Result<(Policy, Vec<Diagnostic>), ConfigError> {
    let (policy, warnings, errors) = load(&[path.to_owned()], policy);
    if errors.is_empty() { Ok((policy, warnings)) } else { Err(ConfigError(errors)) }
}

fn read_file(path: &Path, builder: &mut MapBuilder<'_>) -> io::Result<()> {
    if path
        .extension()
        .is_some_and(|it| SPREADSHEETS.iter().any(|known| it.eq_ignore_ascii_case(known)))
    {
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
