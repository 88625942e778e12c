use std::sync::Arc;
use std::time::Duration;

use tower_layer::Layer;

use super::service::HtmlService;
use super::settings::{Settings, Sleep};
use crate::engine::budget::{self, Budget};
use crate::engine::page::Clock;
use crate::engine::policy::Policy;
use crate::layer::sink::FindingSink;

/// Checks the canonical tag of each page that a service returns, and adds or repairs it where the
/// policy's `html.mode` says so. It also checks sitemaps and robots.txt, and rewrites the URLs that
/// `html.rewrite` names. All its responses together hold at most 256 MiB; past that they pass untouched.
///
/// A page's URL is the policy's origin with the request's path and query. Put any compression layer
/// outside this one. The layer needs no runtime.
///
/// ```
/// use canonry::{HtmlLayer, PageReport, Policy};
/// use tower_layer::Layer;
///
/// let policy = Policy::from_toml(
///     r#"
///     site.url = "https://www.example.com"
///     html.mode = "inject"
///     "#,
/// )?;
/// let layer = HtmlLayer::new(policy, |report: &PageReport| {
///     for finding in report.findings() {
///         eprintln!("{} {}: {}", finding.rule(), report.page(), finding.message());
///     }
/// });
/// let app = layer.layer(axum::Router::<()>::new());
/// # Ok::<(), canonry::PolicyError>(())
/// ```
#[derive(Clone, Debug)]
pub struct HtmlLayer {
    pub(super) settings: Settings,
}

impl HtmlLayer {
    /// A layer that tells `sink` about every page it checks.
    pub fn new(policy: Policy, sink: impl FindingSink) -> Self {
        let timer = |duration| Box::pin(futures_timer::Delay::new(duration)) as Sleep;
        let budget = Budget::new(budget::DEFAULT_LIMIT);
        let settings = Settings {
            policy,
            sink: Arc::new(sink),
            record_private: false,
            budget,
            rivals: Arc::default(),
            timer,
            clock: || None,
            yield_now: |cx| cx.waker().wake_by_ref(),
        };
        Self { settings }
    }

    /// Whether to report on requests with `Authorization` or a login cookie too. Off by default,
    /// since findings quote the page.
    ///
    /// ```
    /// # let policy = canonry::Policy::from_toml("site.url = 'https://staging.example.com'")?;
    /// let layer = canonry::HtmlLayer::new(policy, |_: &canonry::PageReport| {}).record_private(true);
    /// # Ok::<(), canonry::PolicyError>(())
    /// ```
    #[must_use]
    pub fn record_private(self, record_private: bool) -> Self {
        Self { settings: Settings { record_private, ..self.settings } }
    }

    /// Shares a memory budget with other layers. By default each layer has one of its own.
    pub(crate) fn budget(self, budget: Arc<Budget>) -> Self {
        Self { settings: Settings { budget, ..self.settings } }
    }

    /// Times `html.hold_time` with the runtime's own timers rather than a thread of its own.
    pub(crate) fn timer(self, timer: fn(Duration) -> Sleep) -> Self {
        Self { settings: Settings { timer, ..self.settings } }
    }

    /// Judges `unavailable_after` by this clock rather than by each response's `Date` header.
    pub(crate) fn clock(self, clock: Clock) -> Self {
        Self { settings: Settings { clock, ..self.settings } }
    }

    /// Sets how a busy body yields to other tasks. The default only wakes the task again, which
    /// under tokio may keep I/O from being polled.
    pub(crate) fn yielding(self, yield_now: fn(&mut std::task::Context<'_>)) -> Self {
        Self { settings: Settings { yield_now, ..self.settings } }
    }
}

impl<S> Layer<S> for HtmlLayer {
    type Service = HtmlService<S>;

    fn layer(&self, inner: S) -> HtmlService<S> {
        HtmlService { inner, settings: Arc::new(self.settings.clone()) }
    }
}
