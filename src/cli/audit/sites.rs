//! Finds the site that a URL is on, and the way to ask it.

use url::Url;

use crate::config::{Config, Origin, SiteConfig};
use crate::crawl::fetch::{FetchError, FetchOptions, RemoteSite};

#[derive(Clone, Copy)]
pub(super) struct Sites<'a> {
    pub(super) config: Option<&'a Config>,
    /// Ask public addresses, even where the policy file names an origin.
    pub(super) is_public: bool,
}

impl<'a> Sites<'a> {
    pub(super) fn all(self) -> &'a [SiteConfig] {
        self.config.map_or(&[], |config| &config.sites)
    }

    /// The configured site that a URL names, by its public address or by its origin's.
    pub(super) fn find(self, url: &Url) -> Option<&'a SiteConfig> {
        let served = self.config?.site_of(url);
        let is_named = |site: &&SiteConfig| self.origin(site).is_some_and(|it| it.is_named_by(url));
        served.filter(|site| site.policy.owns(url)).or(self.all().iter().find(is_named)).or(served)
    }

    pub(super) fn open(
        self,
        url: &Url,
        site: Option<&SiteConfig>,
        options: &FetchOptions,
    ) -> Result<RemoteSite, FetchError> {
        match site.and_then(|site| Some((site, self.origin(site)?, self.config?))) {
            Some((site, origin, config)) => {
                RemoteSite::behind(&site.policy, origin, config.limits, options)
            }
            None => RemoteSite::public(url, site.map(|site| &site.policy), options),
        }
    }

    fn origin(self, site: &SiteConfig) -> Option<&Origin> {
        site.origin.as_ref().filter(|_| !self.is_public)
    }
}
