//! A findings sink that hands serious findings to another thread, and never blocks a response.
//!
//! ```sh
//! cargo run --example sink
//! ```

use std::convert::Infallible;
use std::sync::mpsc::{SyncSender, sync_channel};

use canonry::{Finding, FindingSink, HtmlLayer, PageReport, Policy, Severity};
use http::{Request, Response};
use http_body_util::BodyExt;
use tower::{Layer, ServiceExt, service_fn};

const PAGE: &str = r#"<!doctype html><title>Shop</title>
<img src="/pixel.gif"><link rel="canonical" href="https://example.com/shop"><body>"#;

struct Alerts(SyncSender<(String, Finding)>);

impl FindingSink for Alerts {
    fn record(&self, report: &PageReport) {
        for finding in report.findings().iter().filter(|it| it.severity() >= Severity::Medium) {
            // A full queue costs an alert, which the page's next visit raises again.
            let _ = self.0.try_send((report.page().to_owned(), finding.clone()));
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let (sender, alerts) = sync_channel::<(String, Finding)>(100);
    let reader = std::thread::spawn(move || {
        for (page, finding) in alerts {
            println!(
                "{} on {page}, caused by {}",
                finding.rule(),
                finding.culprit().unwrap_or("?")
            );
        }
    });

    let policy = Policy::from_toml("site.url = 'https://example.com'")?;
    let app = HtmlLayer::new(policy, Alerts(sender)).layer(service_fn(async |_| {
        let mut response = Response::new(PAGE.to_owned());
        response.headers_mut().insert("content-type", http::HeaderValue::from_static("text/html"));
        Ok::<_, Infallible>(response)
    }));
    // The page is checked as its body is read.
    app.oneshot(Request::get("/shop").body(())?).await?.into_body().collect().await?;

    reader.join().map_err(|_| "the reader failed".into())
}
