//! Whether canonry may ask the origin for a URL when no visitor has.

use super::compiled::Policy;
use super::names::is_tracker;
use super::schema::HtmlMode;
use crate::engine::privacy::{is_masked, mask, may_hold_token};
use crate::engine::url::{path, query};

/// Words in a parameter's name that make a GET do something, as in `add-to-cart` or `remove_item`.
const ACTION_WORDS: &str = "accept act action activate add again ajax apply approve cancel cart \
    checkout clear cmd confirm coupon cron decline del delete do download empty like logout optin \
    optout pay redeem remove reset send signout subscribe trash undo unsub unsubscribe update \
    verify vote wishlist";
/// Path segments that do the same. A slug that only contains one is an ordinary page.
const ACTION_SEGMENTS: &str = "activate add add-to-cart approve cancel confirm customer-logout \
    delete log-out logoff logout magic-link magic-login opt-out optout redeem remove reset \
    reset-password sign-out signout unsubscribe verify verify-email";

/// Why a URL must be left to visitors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Risk {
    #[error("a rule exempts it, as an endpoint")]
    Exempt,
    #[error("it has a secret in it")]
    Secret,
    #[error("it could be a single-use link")]
    Token,
    #[error("asking for it could change something")]
    Action,
}

impl Policy {
    /// Every request that canonry makes by itself, for a fold, recheck or trace, must pass this
    /// check.
    pub(crate) fn may_ask(&self, path: &str, query: Option<&str>) -> Result<(), Risk> {
        let path = path::normalize(path);
        let is_in =
            |list: &str, word: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(word));
        let settings = self.settings(&path, query);
        if !settings.redirects_all() && settings.html_mode() == HtmlMode::Off {
            return Err(Risk::Exempt);
        }
        if is_masked(&path) || query.is_some_and(is_masked) {
            return Err(Risk::Secret);
        }
        for segment in path.split('/') {
            if may_hold_token(segment) {
                return Err(Risk::Token);
            } else if is_in(ACTION_SEGMENTS, segment.strip_suffix(".php").unwrap_or(segment)) {
                return Err(Risk::Action);
            }
        }
        for piece in query::pieces(query.unwrap_or_default()) {
            let name = query::name(piece);
            let mut words = name.split(|letter: char| !letter.is_ascii_alphabetic());
            if is_tracker(&name) {
                continue;
            } else if piece.split('=').any(may_hold_token) {
                return Err(Risk::Token);
            } else if is_masked(&mask(&format!("?{piece}"))) {
                return Err(Risk::Secret);
            } else if words.any(|word| is_in(ACTION_WORDS, word)) {
                return Err(Risk::Action);
            }
        }
        Ok(())
    }

    /// Whether `redirect.fold_cookies` says that a cookie changes no permanent redirect.
    pub(crate) fn is_harmless_cookie(&self, name: &str) -> bool {
        self.0.fold_cookies.contains(name) && !self.0.login_cookies.contains(name)
    }
}
