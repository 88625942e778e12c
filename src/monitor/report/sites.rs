//! Finds the sites that a user means.

use crate::engine::policy::values::BaseUrl;

/// How many sites an error lists.
const MAX_NAMED: usize = 20;

/// The origins among `known` that `asked` means, by host or URL. A typing error is refused, so that
/// it cannot pass for a clean site.
pub(crate) fn choose_sites(
    asked: &[String],
    mut known: Vec<String>,
) -> Result<Vec<String>, String> {
    known.sort();
    known.dedup();
    let mut chosen = Vec::new();
    for name in asked {
        let spellings = ["", "https://", "http://"]
            .map(|scheme| [scheme, name.trim()].concat().parse::<BaseUrl>());
        let before = chosen.len();
        chosen.extend(
            spellings.iter().flatten().map(BaseUrl::to_string).filter(|it| known.contains(it)),
        );
        if chosen.len() == before {
            known.truncate(MAX_NAMED);
            return Err(format!("{name:?} is not among the sites: {}", known.join(", ")));
        }
    }
    Ok(chosen)
}
