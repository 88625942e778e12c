//! Ordering a certificate, and asking when to renew it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use instant_acme::{
    Account, AuthorizationStatus, CertificateIdentifier, ChallengeType, Identifier, NewOrder,
    Order, OrderStatus, RetryPolicy,
};

use super::challenges::Challenges;
use super::error::AcmeError;
use super::transport::Transport;
use crate::server::tls::certificate::Certificate;

const POLLING: RetryPolicy = RetryPolicy::new().backoff(1.5).timeout(Duration::from_secs(90));

/// Starts an order that `replaces` a certificate (RFC 9773), which exempts it from rate limits.
pub(super) async fn place(
    account: &Account,
    transport: &Transport,
    name: &str,
    replaces: Option<&Certificate>,
) -> Result<Order, AcmeError> {
    let names = [Identifier::Dns(name.to_owned())];
    if let Some(id) = replaces.and_then(identifier) {
        let placed = account.new_order(&NewOrder::new(&names).replaces(id)).await;
        // The authority may not know the field, or may see the certificate as replaced already.
        if placed.is_ok() || transport.throttled_for().is_some() {
            return Ok(placed?);
        }
    }
    Ok(account.new_order(&NewOrder::new(&names)).await?)
}

/// A new key and its certificate chain, as one PEM text.
pub(super) async fn complete(
    mut order: Order,
    challenges: &Challenges,
) -> Result<String, AcmeError> {
    let mut offered = Vec::new();
    let mut authorizations = order.authorizations();
    while let Some(authorization) = authorizations.next().await {
        let mut authorization = authorization?;
        if authorization.status == AuthorizationStatus::Pending {
            let none = || {
                AcmeError::Challenge(
                    "the authority offers no HTTP-01 challenge for this name".into(),
                )
            };
            let mut challenge = authorization.challenge(ChallengeType::Http01).ok_or_else(none)?;
            offered
                .push(challenges.offer(&challenge.token, challenge.key_authorization().as_str()));
            challenge.set_ready().await?;
        }
    }
    if order.poll_ready(&POLLING).await? != OrderStatus::Ready {
        return Err(AcmeError::Challenge(
            failure(&mut order).await.unwrap_or("the challenge failed".into()),
        ));
    }
    let key = order.finalize().await?;
    Ok(key + &order.poll_certificate(&POLLING).await?)
}

/// What the authority says went wrong with the challenge.
async fn failure(order: &mut Order) -> Option<String> {
    let mut authorizations = order.authorizations();
    let mut authorization = authorizations.next().await?.ok()?;
    let state = authorization.refresh().await.ok()?;
    state.challenges.iter().find_map(|challenge| challenge.error.as_ref()).map(ToString::to_string)
}

/// The authority's renewal information (RFC 9773).
pub(super) struct Advice {
    /// Unix seconds.
    pub(super) renew_at: i64,
    pub(super) ask_again_in: Duration,
}

pub(super) async fn advice(account: &Account, certificate: &Certificate) -> Option<Advice> {
    let id = identifier(certificate)?;
    let (info, ask_again_in) = account.renewal_info(&id).await.ok()?;
    let window = info.suggested_window;
    let (start, end) = (window.start.unix_timestamp(), window.end.unix_timestamp());
    // The authority wants renewals spread over its window. The serial number picks a point in it
    // that stays the same.
    let point = BuildHasherDefault::<DefaultHasher>::new().hash_one(&id.serial);
    let offset = point.checked_rem(u64::try_from(end - start).ok()?).unwrap_or(0);
    Some(Advice { renew_at: start.saturating_add_unsigned(offset), ask_again_in })
}

fn identifier(certificate: &Certificate) -> Option<CertificateIdentifier<'_>> {
    CertificateIdentifier::try_from(certificate.key.cert.first()?).ok()
}
