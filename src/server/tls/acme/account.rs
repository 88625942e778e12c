//! The account at the authority.

use std::io;

use instant_acme::{Account, NewAccount};

use super::error::AcmeError;
use super::storage::Storage;
use super::transport::Transport;
use crate::config::Acme;

/// The stored account, or a new one. Its contact is the configured address.
pub(super) async fn open(
    acme: &Acme,
    storage: &Storage,
    transport: &Transport,
) -> Result<Account, AcmeError> {
    let builder = Account::builder_with_http(Box::new(transport.clone()));
    let email = acme.email.as_deref().unwrap_or_default();
    let contact = acme.email.as_ref().map(|email| format!("mailto:{email}"));
    let contact = contact.as_deref();
    let stored = match std::fs::read(storage.account()) {
        Ok(stored) => stored,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            let new = NewAccount {
                contact: contact.as_slice(),
                terms_of_service_agreed: true,
                only_return_existing: false,
            };
            let (account, credentials) = builder.create(&new, acme.directory.clone(), None).await?;
            storage.write(&storage.account(), &serde_json::to_vec(&credentials)?)?;
            storage.write(&storage.email(), email.as_bytes())?;
            return Ok(account);
        }
        Err(cause) => return Err(cause.into()),
    };
    let account = builder.from_credentials(serde_json::from_slice(&stored)?).await?;
    if !std::fs::read_to_string(storage.email()).is_ok_and(|known| known == email) {
        // Certificates can be ordered with the old address, so a failure only means another try
        // next time.
        match account.update_contacts(contact.as_slice()).await {
            Ok(()) => storage.write(&storage.email(), email.as_bytes())?,
            Err(cause) => tracing::warn!(%cause, "the authority did not take tls.acme.email"),
        }
    }
    Ok(account)
}

/// Moves the stored account aside, so that `open` registers anew.
pub(super) fn retire(storage: &Storage) -> io::Result<()> {
    std::fs::rename(storage.account(), storage.account().with_extension("json.old"))
}
