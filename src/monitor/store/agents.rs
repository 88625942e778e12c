//! Tells crawlers apart by what their `User-Agent` claims. Nothing verifies the claim.

/// Each crawler's name, which is also the word to look for, and whether it feeds a search engine.
pub(crate) const AGENTS: [(&str, bool); 16] = [
    ("googlebot", true),
    ("bingbot", true),
    ("applebot", true),
    ("duckduckbot", true),
    ("yandexbot", true),
    ("baiduspider", true),
    ("seznambot", true),
    ("qwantbot", true),
    ("oai-searchbot", true),
    ("perplexitybot", true),
    ("gptbot", false),
    ("claudebot", false),
    ("ahrefsbot", false),
    ("semrushbot", false),
    ("facebookexternalhit", false),
    ("twitterbot", false),
];

/// Real values are far shorter.
const MAX_BYTES: usize = 512;

/// The name in [`AGENTS`] that a user means by `text`, such as "Google" or "Googlebot/2.1".
pub(crate) fn agent_named(text: &str) -> Result<&'static str, String> {
    let names = AGENTS.map(|(name, _)| name);
    let meant = claimed_by(&format!("{}bot", text.trim())).map(|position| names[position]);
    meant.ok_or_else(|| format!("{text:?} is not among the crawlers: {}", names.join(", ")))
}

/// The crawler's position in [`AGENTS`].
pub(super) fn claimed_by(user_agent: &str) -> Option<usize> {
    let claim = user_agent[..user_agent.floor_char_boundary(MAX_BYTES)].to_ascii_lowercase();
    AGENTS.iter().position(|(name, _)| claim.contains(name))
}
