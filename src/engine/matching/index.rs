//! The new pages, indexed once, and the search for an old page's candidates among them.

use rustc_hash::FxHashMap;

use super::address::numbers;
use super::boilerplate::SiteNames;
use super::evidence::{Evidence, Likeness, SAME_TEXT};
use super::field::{Field, Id, top};
use super::page::Page;
use super::typos::{self, Outline};
use super::words::{Term, hash, letters, name_terms, stems, terms, trigrams};

/// How many candidates each way of searching contributes.
const PER_SEARCH: usize = 10;
/// How many candidates of an old page are kept.
const KEPT: usize = 16;
/// How many of a text's words stand for it in a search.
const KEYWORDS: usize = 40;
/// With fewer of the old phrases, a page is no rival for one that kept the text or a name.
const MIN_SHARE: f32 = 0.05;
/// How many pages with the very same name are compared.
const MAX_NAMESAKES: usize = 100;

/// Known pages, to be asked which of them another URL means.
pub(crate) struct Index {
    pub(super) pages: Vec<Page>,
    pub(super) site_names: SiteNames,
    traits: Vec<Traits>,
    outlines: Vec<Outline>,
    /// By the key of a slug, of a title, and of a whole path.
    by_name: FxHashMap<u64, Vec<Id>>,
    slugs: Field,
    spelling: Field,
    paths: Field,
    neighbours: Field,
    titles: Field,
    texts: Field,
}

/// Which pages are taken for candidates.
pub(super) enum Search {
    /// Those with the same title or slug, or with a slug that differs by a typo.
    Namesakes,
    /// Any that are similar. It has the share of the old page's phrases in each new page.
    Everything(Vec<(Id, f32)>),
}

/// What is compared of a page besides its vectors.
struct Traits {
    /// The folded title without the site's name, or else the slug.
    title: String,
    title_key: Option<u64>,
    slug_key: Option<u64>,
    path_key: Option<u64>,
    word_count: usize,
}

impl Traits {
    fn of(page: &Page, site_names: &SiteNames) -> Self {
        // A number alone does not name a page.
        let key = |name: &str| {
            name.contains(char::is_alphabetic).then(|| hash(letters(name).map(u32::from)))
        };
        let (address, title) = (&page.address, site_names.strip(&page.title));
        let title = if title.is_empty() { address.slug.clone() } else { title };
        Self {
            title_key: key(&title),
            slug_key: key(&address.slug),
            path_key: key(&[&address.folder, "/", &address.slug].concat()),
            title,
            word_count: page.words.len(),
        }
    }

    fn keys(&self) -> impl Iterator<Item = u64> {
        let title = self.title_key.filter(|_| self.title_key != self.slug_key);
        [self.slug_key, self.path_key, title].into_iter().flatten()
    }
}

impl Index {
    pub(crate) fn new(mut pages: Vec<Page>) -> Self {
        let site_names = SiteNames::of(&pages);
        let traits: Vec<_> = pages.iter().map(|page| Traits::of(page, &site_names)).collect();
        let mut by_name = FxHashMap::<_, Vec<Id>>::default();
        for (id, traits) in (0..).zip(&traits).filter(|(id, _)| pages[*id as usize].is_target) {
            traits.keys().for_each(|key| by_name.entry(key).or_default().push(id));
        }
        let slugs = || pages.iter().map(|page| page.address.slug.as_str());
        Self {
            outlines: slugs().map(Outline::of).collect(),
            slugs: Field::new(slugs().map(name_terms), usize::MAX),
            spelling: Field::new(slugs().map(trigrams), usize::MAX),
            paths: Field::new(pages.iter().map(path_terms), usize::MAX),
            neighbours: Field::new(pages.iter().map(neighbour_terms), usize::MAX),
            titles: Field::new(traits.iter().map(|it| name_terms(&it.title)), usize::MAX),
            texts: Field::new(pages.iter_mut().map(|it| std::mem::take(&mut it.words)), KEYWORDS),
            pages,
            site_names,
            traits,
            by_name,
        }
    }

    /// The likeliest successors of `old`, the best first. `site_names` is of its own site.
    pub(super) fn candidates(
        &self,
        old: &Page,
        site_names: &SiteNames,
        search: Search,
    ) -> Vec<Evidence> {
        let (own, own_slug) = (Traits::of(old, site_names), old.address.slug.as_str());
        let slug = self.slugs.query(name_terms(own_slug));
        let spelling = self.spelling.query(trigrams(own_slug));
        let path = self.paths.query(path_terms(old));
        let neighbour = self.neighbours.query(neighbour_terms(old));
        let title = self.titles.query(name_terms(&own.title));
        let text = self.texts.query(old.words.clone()).heaviest(KEYWORDS);
        let mention = self.texts.query(terms(&own.title));

        let named = |key| self.by_name.get(&key).map_or(&[][..], Vec::as_slice);
        let mut ids: Vec<_> =
            own.keys().flat_map(|key| named(key).iter().take(MAX_NAMESAKES)).copied().collect();
        let has_slug = ids.iter().any(|&id| self.traits[id as usize].slug_key == own.slug_key);
        let (shares, is_wide) = match search {
            Search::Namesakes => (Vec::new(), false),
            Search::Everything(shares) => (shares, true),
        };
        // Pages that are merely similar cannot outweigh one that kept the text or a name.
        let has_text = shares.iter().any(|it| it.1 >= SAME_TEXT);
        let is_wide = is_wide && !has_text && ids.is_empty();
        let near = match has_slug || has_text {
            true => Vec::new(),
            false => typos::near(own_slug, &self.spelling, &self.outlines, &self.pages),
        };
        ids.extend(near.iter().take(MAX_NAMESAKES));
        let phrases: FxHashMap<_, _> = shares.iter().copied().collect();
        let sharing = top(shares, PER_SEARCH).into_iter().filter(|it| is_wide || it.1 >= MIN_SHARE);
        ids.extend(sharing.map(|it| it.0));
        let searches = [
            (&self.slugs, &slug),
            (&self.spelling, &spelling),
            (&self.paths, &path),
            (&self.neighbours, &neighbour),
            (&self.titles, &title),
            (&self.texts, &text),
        ];
        for (field, query) in searches.into_iter().filter(|_| is_wide) {
            ids.extend(field.search(query, PER_SEARCH));
        }
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|&id| self.pages[id as usize].is_target);

        let own_words: Vec<_> = own_slug.split(' ').collect();
        let weigh = |id: Id| {
            let (new, address) = (&self.traits[id as usize], &self.pages[id as usize].address);
            let new_slug = address.slug.as_str();
            let added = new_slug.split(' ').filter(|word| !own_words.contains(word));
            Evidence {
                page: id,
                phrases: phrases.get(&id).copied().unwrap_or(0.0),
                length: (own.word_count as f32 / new.word_count.max(1) as f32).min(1.0),
                has_texts: own.word_count > 0 && new.word_count > 0,
                text: self.texts.compare(&text, id).cosine,
                mention: self.texts.compare(&mention, id).of_old,
                title: self.titles.compare(&title, id).cosine,
                titles: likeness((&own.title, own.title_key), (&new.title, new.title_key)),
                slug: self.slugs.compare(&slug, id).of_new,
                slugs: match near.binary_search(&id) {
                    Ok(_) => Likeness::Typo,
                    Err(_) => likeness((own_slug, own.slug_key), (new_slug, new.slug_key)),
                },
                spelling: self.spelling.compare(&spelling, id).cosine,
                start: shared_start(own_slug.chars(), new_slug.chars()),
                has_same_first_word: own_slug.split(' ').next() == new_slug.split(' ').next(),
                added: added.count().min(5) as f32 / 5.0,
                brevity: 1.0 / new_slug.split(' ').count() as f32,
                neighbour: self.neighbours.compare(&neighbour, id),
                is_in_same_folder: old.address.folder == address.folder,
                nearness: shared_start(
                    old.address.folder.split_terminator('/'),
                    address.folder.split_terminator('/'),
                ),
                path: self.paths.compare(&path, id),
                ..Evidence::default()
            }
        };
        let mut candidates: Vec<_> = ids.into_iter().map(weigh).collect();
        rank(&mut candidates);
        candidates.truncate(KEPT);
        candidates.shrink_to_fit();
        candidates
    }
}

/// Puts the best first. Of equals, the page that was listed first wins.
pub(super) fn rank(candidates: &mut [Evidence]) {
    candidates.sort_by_cached_key(|it| (-(it.score() * 1e4) as i64, it.page));
}

fn path_terms(page: &Page) -> Vec<Term> {
    name_terms(&(page.address.folder.replace('/', " ") + &page.address.slug))
}

fn likeness((old, old_key): (&str, Option<u64>), (new, new_key): (&str, Option<u64>)) -> Likeness {
    let lacks_one = |name, other| numbers(other).any(|it| numbers(name).all(|own| own != it));
    if lacks_one(new, old) && lacks_one(old, new) {
        Likeness::OtherNumbers
    } else if old_key.is_some() && old_key == new_key {
        Likeness::Same
    } else {
        Likeness::Other
    }
}

/// Terms that only pages of one folder can share: the folder itself, and each stem within it.
fn neighbour_terms(page: &Page) -> Vec<Term> {
    let folder = hash(page.address.folder.chars().map(u32::from)) as Term;
    stems(&page.address.slug).into_iter().map(|stem| stem ^ folder).chain([folder]).collect()
}

/// The share of the items of `old` that `new` starts with too.
fn shared_start<T: PartialEq>(
    old: impl Iterator<Item = T> + Clone,
    new: impl Iterator<Item = T>,
) -> f32 {
    let shared = old.clone().zip(new).take_while(|(old, new)| old == new).count();
    shared as f32 / old.count().max(1) as f32
}
