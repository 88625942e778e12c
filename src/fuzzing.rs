//! What the fuzz targets need beyond the public API. Only `cargo fuzz` builds it.

use crate::engine::input;
use crate::engine::policy::map::file as map_file;
use crate::engine::policy::map::import::{self, Format};
use crate::engine::policy::{MapBuilder, Policy};

/// The policy with this file as its map, or the first error.
pub fn read_map(policy: &Policy, file: &[u8]) -> Result<Policy, String> {
    let mut builder = MapBuilder::new(policy);
    builder.start_file("map");
    map_file::read(file, &mut builder).map_err(|error| error.to_string())?;
    let (policy, problems) = builder.finish();
    problems.iter().find(|it| it.is_error).map_or(Ok(policy), |it| Err(it.to_string()))
}

/// What `canonry import` prints.
pub fn import(file: &[u8], is_netlify: bool) -> Option<Vec<u8>> {
    let (text, mut table) = (input::decode(file), Vec::new());
    let format = if is_netlify { Format::Netlify } else { Format::Htaccess(Default::default()) };
    import::write_csv(&import::convert("file", &text, format).ok()?.0, &mut table).ok()?;
    Some(table)
}
