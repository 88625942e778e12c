//! Replaces the parts of a culprit that differ from page to page with `*`, so that one cause is one entry.

/// For each letter from `a` to `z`, the letters that commonly follow it in English words.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "aeiloruy",
    "acehiklortuy",
    "adegiloprsuy",
    "abcdefglmnpqrstvwxy",
    "aefilortuy",
    "adeghilnorstu",
    "aeiorty",
    "abcdefgklmnoprstvxz",
    "aeo",
    "aeiy",
    "adeilopstuy",
    "abeimopu",
    "acdefgiklnostuvy",
    "abcdfgiklmnoprstuvwx",
    "aehiloprstu",
    "u",
    "acdegiklmnoprstuvy",
    "acehiklmopstuy",
    "acehiorstuy",
    "abcdegilmnprst",
    "aeio",
    "aehinors",
    "eipt",
    "eilmnops",
    "aeo",
];

/// The value of an attribute that identifies an element.
pub(super) fn generalize(attribute: &str, value: &str) -> String {
    if matches!(attribute, "id" | "class" | "name") {
        // An id may come in several parts, as a UUID does, so all that follows its first part goes too.
        let names = value.split_ascii_whitespace().map(|name| {
            let name = replace_words(name, |word| is_number(word) || is_random(word));
            name.split_inclusive('*').next().unwrap_or_default().to_owned()
        });
        names.collect::<Vec<_>>().join(" ")
    } else {
        without_numbers(value)
    }
}

/// A URL or text without its query, and without numbers or hashes.
pub(super) fn without_numbers(text: &str) -> String {
    let text = text.split(['?', '#']).next().filter(|it| !it.is_empty()).unwrap_or(text);
    replace_words(text, is_number)
}

/// A message without its whole numbers, which may be ids. Versions and the `#1` of an argument stay.
pub(super) fn without_integers(text: &str) -> String {
    let is_separator = |letter: char| !letter.is_alphanumeric() && !matches!(letter, '.' | '#');
    let pieces = text.split_inclusive(is_separator).flat_map(|piece| {
        let word = piece.trim_end_matches(is_separator).trim_end_matches('.');
        let is_integer = !word.is_empty() && word.bytes().all(|it| it.is_ascii_digit());
        [if is_integer { "*" } else { word }, &piece[word.len()..]]
    });
    pieces.collect()
}

fn replace_words(text: &str, is_id: impl Fn(&str) -> bool) -> String {
    let pieces = text.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric());
    pieces.fold(String::new(), |out, piece| {
        let word = piece.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
        out + if is_id(word) { "*" } else { word } + &piece[word.len()..]
    })
}

/// Digits alone, or a mixture too long to be a name such as `h2` or `ga4`.
fn is_number(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    digits > 0 && (digits == word.len() || word.len() >= 4)
}

/// Whether a run of letters looks random rather than like a word. Replacing a real word does little
/// harm, since it is replaced on every page. Missing a random one would split one cause into many.
fn is_random(word: &str) -> bool {
    let bytes = word.as_bytes();
    let has_odd_capital = bytes.len() < 8 && bytes.iter().skip(1).any(u8::is_ascii_uppercase);
    if bytes.len() >= 4 && (has_odd_capital || bytes.iter().all(u8::is_ascii_hexdigit)) {
        return true;
    } else if bytes.len() < 5 {
        return false;
    }
    // In camel case, each hump is a word of its own.
    let mut humps = bytes.chunk_by(|_, next| !next.is_ascii_uppercase());
    humps.any(|hump| {
        let is_usual = |pair: &&[u8]| {
            let followers =
                FOLLOWERS.get(usize::from(pair[0].to_ascii_lowercase().wrapping_sub(b'a')));
            followers.is_some_and(|it| it.as_bytes().contains(&pair[1]))
        };
        // A long word may be a compound, with odd pairs where its parts meet.
        let odd_pairs = hump.windows(2).filter(|pair| !is_usual(pair)).count();
        hump.len() < 3 || odd_pairs > if hump.len() < 9 { 0 } else { hump.len() / 3 }
    })
}

#[cfg(test)]
mod tests {
    use super::generalize;

    #[test]
    fn names_stay() {
        for name in
            ["cookie-banner", "fb-root", "CookieConsent", "chat_widget h2", "wpadminbar", "overlay"]
        {
            assert_eq!(generalize("id", name), name);
        }
    }

    #[test]
    fn an_id_in_several_parts_is_one_star() {
        for id in [
            "cc-1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed",
            "cc-V1StGXR8_Z5-my",
            "cc-64f1a2.93",
            "cc-beef",
        ] {
            assert_eq!(generalize("class", &format!("bar {id} open")), "bar cc-* open");
        }
    }

    #[test]
    fn random_ids_come_to_one_culprit() {
        let alphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
        let mut state = 1u64;
        for (alphabet, most_missed) in [(alphanumeric, 10), (&alphanumeric[..36], 40)] {
            let mut letter = || {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                char::from(alphabet.as_bytes()[(state >> 33) as usize % alphabet.len()])
            };
            let ids =
                (0..10_000).map(|_| format!("cc-{}", (0..6).map(|_| letter()).collect::<String>()));
            let missed = ids.filter(|id| generalize("id", id) != "cc-*").count();
            assert!(missed <= most_missed, "{missed} of 10,000");
        }
    }
}
