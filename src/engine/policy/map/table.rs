//! A map's rows, stored compactly and found by hashing.
//!
//! A row takes 20 bytes, its text, and a slot in one hash table. The table is fixed once built, so
//! no request can crowd it, and a fast unkeyed hash is safe.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use hashbrown::HashTable;
use http::StatusCode;
use rustc_hash::FxHasher;

use super::index::{self, PatternIndex};
use super::options::{RowOptions, When};
use super::pattern::Pattern;
use super::spelling::{self, Param};

/// Text is kept in blocks, since one growing buffer would be copied and held twice.
const BLOCK: usize = 1 << 20;
/// Bounds the work on a query that repeats its names many times.
const MAX_PROBES: usize = 1000;

/// The target of a row that leaves its URLs to the origin.
pub(crate) const STAY: &str = "-";

/// The sorted names of the parameters that one row asks for.
type Names = Vec<Vec<u8>>;

/// A row's file and line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RowRef {
    pub(crate) file: Arc<str>,
    pub(crate) line: u32,
}

impl fmt::Display for RowRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    #[default]
    Literal,
    /// `/blog/*`
    Prefix,
    /// `/{year}/{slug}`, perhaps with a final `/*`.
    Template,
    Regex,
}

/// What a row says besides its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Traits {
    pub(super) kind: Kind,
    /// `None` unless its own cell has one.
    pub(super) status: Option<StatusCode>,
    pub(super) leaves_site: bool,
    /// It comes from another tool's export, so a conflict with other rows is only a warning.
    pub(super) is_foreign: bool,
    pub(super) options: RowOptions,
    /// By its own `match` cell, or else by the policy.
    pub(super) ignores_case: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RowView<'a> {
    /// Empty if it applies on every host.
    pub(super) host: &'a str,
    /// Readable. A prefix is without its `/*`, and a pattern is as written.
    pub(super) path: &'a str,
    pub(super) query: &'a str,
    /// A path or a whole URL, in ASCII. Any other character stands for a captured group.
    pub(super) to: &'a str,
    pub(super) traits: Traits,
}

impl RowView<'_> {
    pub(super) fn is_gone(&self) -> bool {
        self.traits.status.is_some_and(|status| status.is_client_error())
    }

    /// Whether it leaves its URLs to the origin.
    pub(super) fn stays(&self) -> bool {
        self.to == STAY
    }

    pub(super) fn is_for_missing(&self) -> bool {
        self.traits.options.when == When::Missing
    }

    /// Whether methods other than GET and HEAD are moved.
    pub(super) fn keeps_method(&self) -> bool {
        self.traits.status.is_some_and(|status| matches!(status.as_u16(), 307 | 308))
    }
}

#[derive(Debug)]
struct Stored {
    /// The block's number times [`BLOCK`], plus the offset in it.
    start: u32,
    /// The lengths of host, path, query and target.
    lengths: [u16; 4],
    line: u32,
    file: u16,
    /// A position in the map's list of traits.
    traits: u16,
}

#[derive(Default)]
pub(crate) struct Map {
    /// Whether any row ignores case, so that all keys are in lower case.
    pub(super) ignore_case: bool,
    /// Whether any row asks for an exact slash or query.
    pub(super) has_strict_rows: bool,
    pub(super) has_missing_rows: bool,
    /// Each combination of traits that occurs. Fewer than 2¹⁶ are possible, and a map has a
    /// handful.
    traits: Vec<Traits>,
    pub(super) files: Vec<Arc<str>>,
    blocks: Vec<String>,
    rows: Vec<Stored>,
    index: HashTable<u32>,
    /// The lists of parameter names that literal rows and prefixes ask for, sorted.
    names: Vec<Names>,
    /// Whether any row with names asks for parameters too.
    pub(super) has_template_params: bool,
    /// Whether any row is for one host only.
    pub(super) has_hosts: bool,
    /// The most segments in a prefix, if there is any.
    pub(super) prefix_depth: Option<usize>,
    /// The compiled patterns, sorted by row.
    patterns: Vec<(u32, Pattern)>,
    pub(super) pattern_index: Option<PatternIndex>,
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("files", &self.files).field("rows", &self.len()).finish()
    }
}

impl Map {
    pub(super) fn len(&self) -> u32 {
        self.rows.len() as u32
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.blocks.len().saturating_sub(1) * BLOCK
    }

    pub(super) fn pattern_count(&self) -> usize {
        self.patterns.len()
    }

    /// Adds a row of the last file. Each of its texts is under 64 KiB.
    pub(super) fn push(&mut self, line: u32, row: RowView<'_>, pattern: Option<Pattern>) {
        let texts = [row.host, row.path, row.query, row.to];
        let size: usize = texts.iter().map(|text| text.len()).sum();
        match self.blocks.last() {
            Some(block) if block.len() + size < BLOCK => {}
            Some(_) => self.blocks.push(String::with_capacity(BLOCK)),
            None => self.blocks.push(String::new()),
        }
        let last = self.blocks.len() - 1;
        let start = (last * BLOCK + self.blocks[last].len()) as u32;
        self.blocks[last].extend(texts);
        self.patterns.extend(pattern.map(|pattern| (self.rows.len() as u32, pattern)));
        let (lengths, file) = (texts.map(|it| it.len() as u16), (self.files.len() - 1) as u16);
        let traits = self.traits.iter().position(|it| *it == row.traits).unwrap_or_else(|| {
            self.ignore_case |= row.traits.ignores_case;
            self.has_strict_rows |= row.traits.options.is_strict();
            self.has_missing_rows |= row.is_for_missing();
            self.traits.push(row.traits);
            self.traits.len() - 1
        });
        self.rows.push(Stored { start, lengths, line, file, traits: traits as u16 });
    }

    pub(super) fn row(&self, id: u32) -> RowView<'_> {
        let stored = &self.rows[id as usize];
        let start = stored.start as usize;
        let mut rest = &self.blocks[start / BLOCK][start % BLOCK..];
        let [host, path, query, to] = stored.lengths.map(|length| {
            let text;
            (text, rest) = rest.split_at(length.into());
            text
        });
        RowView { host, path, query, to, traits: self.traits[usize::from(stored.traits)] }
    }

    pub(super) fn place(&self, id: u32) -> RowRef {
        let Stored { file, line, .. } = self.rows[id as usize];
        RowRef { file: Arc::clone(&self.files[usize::from(file)]), line }
    }

    #[cfg(feature = "cli")]
    pub(super) fn rows_of(&self, file: &str) -> std::ops::Range<u32> {
        let Some(file) = self.files.iter().rposition(|it| **it == *file) else { return 0..0 };
        let start = |file| self.rows.partition_point(|row| usize::from(row.file) < file) as u32;
        start(file)..start(file + 1)
    }

    pub(super) fn pattern(&self, id: u32) -> Option<&Pattern> {
        let at = self.patterns.binary_search_by_key(&id, |it| it.0).ok()?;
        Some(&self.patterns[at].1)
    }

    /// Builds the indexes. A row that repeats an earlier row's source is left out, and both are
    /// passed to `repeated`.
    pub(super) fn index(&mut self, mut repeated: impl FnMut(&Self, u32, u32)) {
        let mut index = HashTable::with_capacity(self.rows.len());
        let mut names = BTreeSet::<Names>::new();
        let (mut has_hosts, mut prefix_depth) = (false, None);
        for id in 0..self.len() {
            let row = self.row(id);
            let is_same = |&other: &u32| {
                let other = self.row(other);
                (other.path, other.host, other.traits.kind) == (row.path, row.host, row.traits.kind)
                    && other.traits.options.matches_like(row.traits.options)
                    && spelling::params(other.query, false) == spelling::params(row.query, false)
            };
            let hash = self.hash_of(id);
            if let Some(&first) = index.find(hash, is_same) {
                repeated(self, first, id);
                continue;
            }
            index.insert_unique(hash, id, |&id| self.hash_of(id));
            has_hosts |= !row.host.is_empty();
            if row.traits.kind == Kind::Prefix {
                prefix_depth = prefix_depth.max(Some(row.path.matches('/').count()));
            }
            if row.traits.kind != Kind::Template && !row.query.is_empty() {
                let params = spelling::params(row.query, self.ignore_case);
                names.insert(params.into_iter().map(|(name, _)| name.into_owned()).collect());
            }
        }
        (self.index, self.has_hosts, self.prefix_depth) = (index, has_hosts, prefix_depth);
        self.names = names.into_iter().collect();
        self.has_template_params = self.patterns.iter().any(|it| !self.row(it.0).query.is_empty());
        let required = Vec::from_iter(self.patterns.iter().map(|(id, pattern)| {
            let params = spelling::params(self.row(*id).query, self.ignore_case);
            let params = params.iter().map(|it| vec![index::param_text(it)]);
            (*id, pattern.required.iter().cloned().chain(params).collect())
        }));
        self.pattern_index = (!required.is_empty()).then(|| PatternIndex::new(&required));
    }

    fn hash_of(&self, id: u32) -> u64 {
        let row = self.row(id);
        let params = spelling::params(row.query, self.ignore_case);
        let key = spelling::key(row.path, self.ignore_case);
        hash(row.traits.kind, row.host, &key, &params.iter().collect::<Vec<_>>())
    }

    /// The rows of this kind and key, for `host` or its `www` twin, that ask for exactly `params`.
    /// The caller still checks host and parameters.
    pub(super) fn lookup(
        &self,
        kind: Kind,
        host: &str,
        key: &str,
        params: &[&Param<'_>],
    ) -> impl Iterator<Item = u32> {
        let found = self.index.iter_hash(hash(kind, host, key, params)).copied();
        found.filter(move |&id| {
            let row = self.row(id);
            row.traits.kind == kind
                && (row.path == key || spelling::key(row.path, self.ignore_case) == key)
        })
    }

    /// Every subset of a request's sorted parameters that has the names of some literal row or
    /// prefix, and last the empty one.
    pub(super) fn choices<'p>(
        &self,
        params: &'p [Param<'p>],
    ) -> impl Iterator<Item = Vec<&'p Param<'p>>> {
        let (mut found, mut probes) = (Vec::new(), MAX_PROBES);
        choose(&self.names, params, &mut Vec::new(), &mut found, &mut probes);
        found.into_iter().chain([Vec::new()])
    }

    /// A hash that changes whenever a row does.
    pub(super) fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        (&self.traits, &self.blocks).hash(&mut hasher);
        self.rows.iter().for_each(|it| (it.lengths, it.traits).hash(&mut hasher));
        hasher.finish()
    }
}

fn hash(kind: Kind, host: &str, key: &str, params: &[&Param<'_>]) -> u64 {
    let mut hasher = FxHasher::default();
    (kind, host.strip_prefix("www.").unwrap_or(host), key, params).hash(&mut hasher);
    hasher.finish()
}

/// Completes `chosen` with some of `params`, in every way that gives one of the sorted `lists`.
/// Those all start with the names of `chosen`.
fn choose<'p>(
    mut lists: &[Names],
    mut params: &'p [Param<'p>],
    chosen: &mut Vec<&'p Param<'p>>,
    found: &mut Vec<Vec<&'p Param<'p>>>,
    probes: &mut usize,
) {
    let depth = chosen.len();
    while let Some((param, further)) = params.split_first().filter(|_| *probes > 0) {
        let order = |list: &Names| list.get(depth).map(Vec::as_slice).cmp(&Some(&*param.0));
        lists = &lists[lists.partition_point(|it| order(it).is_lt())..];
        let Some(next) = lists.first() else { return };
        if order(next).is_gt() {
            params = &params[params.partition_point(|it| *it.0 < *next[depth])..];
            continue;
        }
        *probes -= 1;
        chosen.push(param);
        found.extend((next.len() == chosen.len()).then(|| chosen.clone()));
        let alike = &lists[..lists.partition_point(|it| order(it).is_eq())];
        choose(alike, further, chosen, found, probes);
        chosen.pop();
        params = further;
    }
}
