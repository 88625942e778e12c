//! The WordPress plugin, and the names by which canonry speaks to it.

use crate::config::digest;

/// Carries the token. It is removed from every visitor's request.
pub(crate) const HEADER: &str = "x-canonry-trace";
/// Has a new value each time, so that no page cache has an answer.
pub(super) const PARAMETER: &str = "canonry_trace";

/// The plugin's source. It holds only the token's hash, so reading the file reveals nothing.
pub(crate) fn plugin(token: &str) -> String {
    // A must-use plugin is one file, so the other classes follow without their opening lines.
    let classes = [include_str!("journal.php"), include_str!("places.php")]
        .map(|file| file.split_once("namespace Canonry;\n").map_or(file, |(_, class)| class));
    include_str!("plugin.php").replace("TOKEN-HASH", &digest(token)) + &classes.concat()
}
