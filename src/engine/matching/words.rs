//! Splits text in any script into words, without a dictionary.

use std::borrow::Cow;
use std::sync::OnceLock;

use icu_normalizer::DecomposingNormalizerBorrowed;

/// The hash of a word, or of a few letters or words in a row.
pub(super) type Term = u32;

/// How many words in a row make a phrase.
pub(super) const PHRASE_WORDS: usize = 4;
const STEM_LETTERS: usize = 5;

/// Lower-case letters and digits without their accents, and one space between words. In a script
/// that is written without spaces, each character is a word.
pub(super) fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    each_letter(text, |letter| folded.push(letter));
    folded.truncate(folded.trim_end().len());
    folded
}

/// The terms of the words that [`fold`] gives.
pub(super) fn terms(text: &str) -> Vec<Term> {
    let (mut terms, mut hash) = (Vec::with_capacity(text.len() / 5), SEED);
    each_letter(text, |letter| match letter {
        ' ' => terms.push(finish(std::mem::replace(&mut hash, SEED)) as Term),
        _ => hash = step(hash, letter.into()),
    });
    terms
}

/// Calls `take` with the letters of each word, and with a space after each.
fn each_letter(text: &str, mut take: impl FnMut(char)) {
    let mut is_in_word = false;
    let mut put = |letter: char| {
        if letter != ' ' || is_in_word {
            take(letter);
        }
        is_in_word = letter != ' ';
    };
    for letter in text.chars() {
        if letter.is_ascii() {
            put(if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        } else {
            remembered_spelling(letter).iter().copied().for_each(&mut put);
        }
    }
    put(' ');
}

/// [`spelling`] looks in several of Unicode's tables, so its results are kept, a block at a time.
fn remembered_spelling(letter: char) -> Cow<'static, [char]> {
    static BLOCKS: [OnceLock<Vec<Vec<char>>>; 256] = [const { OnceLock::new() }; 256];
    let (start, offset) = (u32::from(letter) & !0xFF, letter as usize % 256);
    let Some(block) = BLOCKS.get(letter as usize / 256) else { return spelling(letter).into() };
    let spell = |code| char::from_u32(code).map(spelling).unwrap_or_default();
    Cow::Borrowed(&block.get_or_init(|| (start..start + 256).map(spell).collect())[offset])
}

/// The letters that stand for one character. A space ends a word.
fn spelling(letter: char) -> Vec<char> {
    let parts = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter([letter].into_iter());
    let mut letters = Vec::new();
    for part in parts.flat_map(char::to_lowercase) {
        match part {
            // Accents, the optional vowel points of Hebrew and Arabic, and the soft hyphen.
            '\u{300}'..='\u{36F}' | '\u{5B0}'..='\u{5BD}' | '\u{64B}'..='\u{655}' | '\u{AD}' => {}
            // Unicode does not decompose these letters, but slugs spell them so.
            'ß' => letters.extend(['s', 's']),
            'æ' => letters.extend(['a', 'e']),
            'œ' => letters.extend(['o', 'e']),
            'ø' => letters.push('o'),
            'ł' => letters.push('l'),
            'đ' => letters.push('d'),
            'ı' => letters.push('i'),
            'ς' => letters.push('σ'),
            _ if is_unspaced(part) => letters.extend([' ', part, ' ']),
            _ => letters.push(if part.is_alphanumeric() { part } else { ' ' }),
        }
    }
    letters
}

/// Whether a character is Thai, Lao, Burmese, Khmer, kana or Han.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}'
        | '\u{3041}'..='\u{30FA}' | '\u{3400}'..='\u{9FFF}' | '\u{20000}'..='\u{3FFFF}')
}

/// The terms of a folded name. Two neighbouring characters of a script without spaces count as a
/// term too, since one alone says little.
pub(super) fn name_terms(folded: &str) -> Vec<Term> {
    let words: Vec<_> = folded.split_whitespace().collect();
    let pairs = words.windows(2).filter(|pair| pair.iter().all(|it| it.starts_with(is_unspaced)));
    let pairs = pairs.map(|pair| term(pair.iter().flat_map(|it| it.chars())));
    words.iter().map(|word| term(word.chars())).chain(pairs).collect()
}

/// The terms of the first letters of each word, which a plural or a case ending leaves alone.
pub(super) fn stems(folded: &str) -> Vec<Term> {
    folded.split_whitespace().map(|word| term(word.chars().take(STEM_LETTERS))).collect()
}

/// Each run of three letters, in order. The start and the end count as letters.
pub(super) fn trigrams(folded: &str) -> Vec<Term> {
    let letters: Vec<_> = ['^'].into_iter().chain(letters(folded)).chain(['$']).collect();
    letters.windows(3).map(|it| term(it.iter().copied())).collect()
}

/// A folded name without its spaces, so that `e-mail` and `email` are equal.
pub(super) fn letters(folded: &str) -> impl Iterator<Item = char> {
    folded.chars().filter(|&it| it != ' ')
}

/// The hash of each phrase, in order.
pub(super) fn phrases(words: &[Term]) -> impl Iterator<Item = u64> {
    words.windows(PHRASE_WORDS).map(|it| hash(it.iter().copied()))
}

fn term(letters: impl Iterator<Item = char>) -> Term {
    hash(letters.map(u32::from)) as Term
}

/// Fingerprints are stored, so this hash must stay the same in every release and on every machine.
pub(super) fn hash(values: impl Iterator<Item = u32>) -> u64 {
    finish(values.fold(SEED, step))
}

const SEED: u64 = 0xCBF2_9CE4_8422_2325;

fn step(hash: u64, value: u32) -> u64 {
    (hash.rotate_left(23) ^ u64::from(value)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn finish(hash: u64) -> u64 {
    let hash = (hash ^ (hash >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    hash ^ (hash >> 32)
}
