//! Finds the patterns that say the same as many rows of a map.

use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;

use super::address::split_extension;

/// Fewer rows are clearer than a pattern, and say less about URLs that nobody listed.
const MIN_ROWS: usize = 5;
/// Deeper paths are left to literal rows.
const MAX_SEGMENTS: usize = 16;
/// Stands for a folder that is a number, such as a year, in a scope.
const NUMBER: &str = "#";

/// A pattern that may replace rows.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Pattern {
    from: String,
    to: String,
    /// Names every URL that it may match under any policy, as [`scopes`] spells it.
    scope: String,
}

/// Chooses patterns for `moves`, which are pairs of paths. None of them matches a path in
/// `untouched`, and no two overlap. Each comes with the positions of the moves that it replaces.
pub(super) fn choose<'a>(
    moves: &[(&str, &str)],
    untouched: impl Iterator<Item = &'a str>,
) -> Vec<([String; 2], Vec<usize>)> {
    let mut groups = FxHashMap::<Pattern, Vec<usize>>::default();
    for (at, (from, to)) in moves.iter().enumerate() {
        if !from.contains('?') && !to.contains('?') && [from, to].iter().all(|it| is_shallow(it)) {
            let patterns = prefixes(from, to).into_iter().chain(template(from, to));
            patterns.for_each(|pattern| groups.entry(pattern).or_default().push(at));
        }
    }
    groups.retain(|_, rows| rows.len() >= MIN_ROWS);

    // The moves in each scope, or `None` for a scope with a URL that must stay as it is.
    let mut caught: FxHashMap<_, _> =
        groups.keys().map(|it| (it.scope.clone(), Some(Vec::new()))).collect();
    for scope in untouched.flat_map(scopes) {
        caught.entry(scope).and_modify(|it| *it = None);
    }
    for (at, (from, _)) in moves.iter().enumerate() {
        for scope in scopes(from) {
            caught.entry(scope).and_modify(|it| it.iter_mut().for_each(|all| all.push(at)));
        }
    }

    let mut groups: Vec<_> = groups.into_iter().collect();
    // The most rows first. Of equals, a prefix is the plainest, and the longest the most careful.
    groups.sort_by_cached_key(|(pattern, rows)| {
        let is_prefix = pattern.from.ends_with('*');
        (std::cmp::Reverse((rows.len(), is_prefix, pattern.from.len())), pattern.clone())
    });
    let (mut is_taken, mut chosen) = (vec![false; moves.len()], Vec::new());
    for (pattern, rows) in groups {
        // The other moves in the scope keep their literal rows, which win over a pattern.
        if let Some(Some(all)) = caught.get(&pattern.scope)
            && rows.len() * 2 > all.len()
            && !all.iter().any(|&at| is_taken[at])
        {
            all.iter().for_each(|&at| is_taken[at] = true);
            chosen.push(([pattern.from, pattern.to], rows));
        }
    }
    chosen
}

fn is_shallow(path: &str) -> bool {
    path.starts_with('/') && path.matches('/').count() <= MAX_SEGMENTS
}

/// `/blog/*` to `/news/*`, for each place at which the rest of the two paths is the same.
fn prefixes(from: &str, to: &str) -> Vec<Pattern> {
    let cuts = from.match_indices('/').skip(1).map(|(at, _)| from.split_at(at));
    let patterns = cuts.filter_map(|(folder, rest)| {
        let target = to.strip_suffix(rest)?;
        let scope = format!("/{}/*", loose_segments(folder).join("/"));
        Some(Pattern { from: format!("{folder}/*"), to: format!("{target}/*"), scope })
    });
    patterns.collect()
}

/// A pattern that keeps the slug, while the folders and the ending change.
fn template(from: &str, to: &str) -> Option<Pattern> {
    let ((folder, slug, ending), (target, new_slug, new_ending)) = (parts(from)?, parts(to)?);
    let (folders, extension) = (folder.split('/').skip(1), ending.trim_end_matches('/'));
    // Without any fixed text, it would also match /robots.txt and every page that is added later.
    if slug != new_slug || (folder.is_empty() && extension.is_empty()) {
        return None;
    }
    let scope = template_scope(&loose_segments(folder), &extension.to_lowercase());
    if !folders.clone().any(is_number) {
        let from = format!("{folder}/{{slug}}{ending}");
        return Some(Pattern { from, to: format!("{target}/{{slug}}{new_ending}"), scope });
    }
    let folders = folders.map(|it| match is_number(it) {
        true => r"/\d+".to_owned(),
        false => format!("/{}", regex_syntax::escape(it)),
    });
    let (folders, extension) = (folders.collect::<String>(), regex_syntax::escape(extension));
    // The slug needs a letter, or the archive /2019/05/12/ would pass for a post.
    let from = format!(r"^{folders}/([^/]*[^/\d][^/]*){extension}/?$");
    Some(Pattern { from, to: format!("{target}/${{1}}{new_ending}"), scope })
}

/// A path's folder, its slug, and the extension or slash after that.
fn parts(path: &str) -> Option<(&str, &str, &str)> {
    let (folder, last) = path.trim_end_matches('/').rsplit_once('/')?;
    let slug = split_extension(last).0;
    Some((folder, slug, &path[folder.len() + 1 + slug.len()..]))
}

/// The scopes that a path is in: each folder above it, itself as a folder, and its templates.
fn scopes(path: &str) -> Vec<String> {
    let segments = loose_segments(path.split('?').next().unwrap_or(path));
    let depths = 1..=segments.len().min(MAX_SEGMENTS);
    let mut scopes: Vec<_> = depths.map(|it| format!("/{}/*", segments[..it].join("/"))).collect();
    // A policy may drop an index file, so the path counts with it and without.
    let is_index = segments.last().is_some_and(|it| split_extension(it).0 == "index");
    for end in segments.len() - usize::from(is_index)..=segments.len() {
        let Some((last, folders)) = segments[..end].split_last() else { continue };
        if !is_number(last) || !folders.iter().any(|it| is_number(it)) {
            scopes.push(template_scope(folders, ""));
        }
        let extension = split_extension(last).1;
        scopes.extend(extension.map(|it| template_scope(folders, &format!(".{it}"))));
    }
    scopes
}

fn template_scope(folders: &[String], extension: &str) -> String {
    let folders: Vec<_> =
        folders.iter().map(|it| if is_number(it) { NUMBER } else { it }).collect();
    format!("/{}/{{}}{extension}", folders.join("/"))
}

fn loose_segments(path: &str) -> Vec<String> {
    let segments = path.split('/').filter(|it| !it.is_empty());
    segments.map(|it| percent_decode_str(it).decode_utf8_lossy().to_lowercase()).collect()
}

fn is_number(segment: &str) -> bool {
    !segment.is_empty() && segment.bytes().all(|it| it.is_ascii_digit())
}
