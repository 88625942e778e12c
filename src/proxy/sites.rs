//! One configuration, ready to serve.

use std::collections::HashMap;
use std::sync::Arc;

use super::forward::{Moves, Quotas};
use super::manners::Manners;
use super::remote::{Remote, public_origin};
use super::service::SiteService;
use crate::config::{Config, Origin};
use crate::engine::budget::Budget;
use crate::engine::policy::Policy;
use crate::layer::HtmlLayer;
use crate::proxy::client::{Client, ClientError, Queue};

/// How much of the memory that the other sites leave free one site may take.
const SITE_PERCENT: usize = 75;

/// The services of all sites. A request keeps the set that it began with, even if a reload replaces
/// it.
pub(crate) struct Sites {
    pub(crate) config: Config,
    /// One for each of `config.sites`.
    services: Vec<SiteService>,
    clients: HashMap<Origin, Client>,
    /// Each site's queue, by the site's URL.
    pub(crate) queues: HashMap<String, Arc<Queue>>,
    pub(crate) memory: Arc<Budget>,
    /// Each watched site's, by the site's URL.
    manners: HashMap<String, Arc<Manners>>,
}

impl Sites {
    /// Origins that `previous` had too keep their pooled connections. Requests that began under it
    /// still count towards `origin.max_requests` and `limits.memory`.
    pub(crate) fn new(
        config: Config,
        pages: impl Fn(&Policy) -> HtmlLayer,
        previous: Option<&Self>,
    ) -> Result<Self, ClientError> {
        let mut clients = HashMap::<Origin, Client>::new();
        let mut services = Vec::with_capacity(config.sites.len());
        let memory = previous.map_or_else(|| Budget::new(0), |it| Arc::clone(&it.memory));
        let mut queues = Vec::with_capacity(config.sites.len());
        let mut manners = HashMap::new();
        for site in &config.sites {
            let origin = &match &site.origin {
                Some(origin) => origin.clone(),
                None if !config.is_proxy => public_origin(site.policy.origin())?,
                None => return Err(ClientError::Unusable("`origin.url` is not set")),
            };
            // A CA file may have changed under the same name.
            let kept =
                previous.filter(|_| origin.ca_file.is_none()).and_then(|it| it.clients.get(origin));
            let client =
                clients.get(origin).or(kept).cloned().map_or_else(|| Client::new(origin), Ok)?;
            clients.insert(origin.clone(), client.clone());
            let pages = pages(&site.policy).record_private(config.findings.private);
            let url = site.policy.origin();
            let queue = previous.and_then(|it| it.queues.get(url).cloned());
            let queue = queue.unwrap_or_else(|| Queue::new(0));
            queues.push((url.to_owned(), Arc::clone(&queue), origin.max_requests));
            let is_alone = config.sites.len() == 1;
            let memory = if is_alone { Arc::clone(&memory) } else { memory.share(SITE_PERCENT) };
            let kept = previous.and_then(|it| it.manners(url).cloned());
            let own =
                site.watch.as_ref().map(|it| kept.unwrap_or_else(|| Manners::new(it.gap).into()));
            manners.extend(own.clone().map(|it| (url.to_owned(), it)));
            let remote = own.filter(|_| !config.is_proxy).map(Remote::new);
            let quotas = Quotas { queue, memory, remote };
            services.push(SiteService::sharing(&site.policy, client, config.limits, pages, quotas));
        }
        // The running sites share these, so they change only once nothing can fail.
        memory.set_limit(config.limits.memory);
        queues.iter().for_each(|(_, queue, limit)| queue.set_limit(*limit));
        let queues = queues.into_iter().map(|(url, queue, _)| (url, queue)).collect();
        let this = Self { config, services, clients, queues, memory, manners };
        if let Some(moves) = previous.and_then(|it| it.services.first()?.origin().moves()) {
            this.learn_from(Arc::clone(moves));
        }
        Ok(this)
    }

    /// Has missing pages looked for by `moves`, from now on and after every reload.
    pub(crate) fn learn_from(&self, moves: Arc<dyn Moves>) {
        self.services.iter().for_each(|it| it.origin().learn_from(&moves));
    }

    /// How to behave towards the site with this [`Policy::origin`]. `None` unless it is watched.
    pub(crate) fn manners(&self, origin: &str) -> Option<&Arc<Manners>> {
        self.manners.get(origin)
    }

    /// The site with this [`Policy::origin`], as the findings database names it.
    pub(crate) fn site_named(&self, origin: &str) -> &SiteService {
        self.site_for(origin.rsplit('/').next().unwrap_or_default())
    }

    pub(crate) fn site_for(&self, authority: &str) -> &SiteService {
        &self.services[self.config.hosts.find(authority)]
    }
}
