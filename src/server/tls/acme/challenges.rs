//! The answers to the challenges that are open right now.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(crate) struct Challenges(Mutex<HashMap<String, String>>);

/// Withdraws its answer when dropped.
pub(super) struct Offered<'a>(&'a Challenges, String);

impl Challenges {
    /// `None` for any other path or token, such as another ACME client's at the origin.
    pub(crate) fn answer(&self, path: &str) -> Option<String> {
        let token = path.strip_prefix("/.well-known/acme-challenge/")?;
        self.lock().get(token).cloned()
    }

    pub(super) fn offer(&self, token: &str, answer: &str) -> Offered<'_> {
        self.lock().insert(token.to_owned(), answer.to_owned());
        Offered(self, token.to_owned())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Offered<'_> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
