//! Why a certificate could not be had.

use std::io;

use instant_acme::Problem;

use crate::config::pem::PemError;

#[derive(Debug, thiserror::Error)]
pub(super) enum AcmeError {
    #[error("{}", crate::proxy::error_chain::chain(.0))]
    Authority(#[from] instant_acme::Error),
    #[error("{0}; its DNS must lead here, and port 80 be open")]
    Challenge(String),
    #[error(transparent)]
    Storage(#[from] io::Error),
    #[error("the stored account is damaged; move account.json away to register anew: {0}")]
    Account(#[from] serde_json::Error),
    #[error(transparent)]
    Certificate(#[from] PemError),
    #[error("the authority did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
}

impl AcmeError {
    /// Whether the authority has forgotten or deactivated the account.
    pub(super) fn is_account_gone(&self) -> bool {
        let Self::Authority(instant_acme::Error::Api(problem)) = self else { return false };
        let is_deactivated = problem.detail.as_ref().is_some_and(|it| it.contains("deactivated"));
        is_of_type(problem, "accountDoesNotExist")
            || (is_of_type(problem, "unauthorized") && is_deactivated)
    }
}

fn is_of_type(problem: &Problem, name: &str) -> bool {
    problem.r#type.as_ref().and_then(|it| it.strip_prefix("urn:ietf:params:acme:error:"))
        == Some(name)
}
