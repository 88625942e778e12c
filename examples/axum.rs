//! An axum app behind both layers.
//!
//! ```sh
//! cargo run --example axum -- 127.0.0.1:3000
//! curl -i http://127.0.0.1:3000/About   # one redirect
//! curl http://127.0.0.1:3000/about/     # the page, with its canonical tag
//! ```

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use canonry::{HtmlLayer, PageReport, Policy, RedirectLayer, SchemeSource};
use tower::Layer;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    let policy = Policy::from_toml(&format!(
        r#"
        site.url = "http://{}"
        path = {{ trailing_slash = "add", lowercase = true }}
        html.mode = "inject"
        "#,
        listener.local_addr()?
    ))?;
    println!("listening on {}/", policy.origin());

    let router = Router::new()
        .route(
            "/",
            get(async || Html("<!doctype html><title>Home</title><body><a href=/about/>About</a>")),
        )
        .route("/about/", get(async || Html("<!doctype html><title>About</title><body>About us")));
    let pages = HtmlLayer::new(policy.clone(), |report: &PageReport| {
        for finding in report.findings() {
            println!("{} {}: {}", finding.rule(), report.page(), finding.message());
        }
    });
    // Around the whole router, since a variant matches none of its routes.
    let app = RedirectLayer::new(policy, SchemeSource::Http).layer(pages.layer(router));
    Ok(axum::serve(listener, Router::new().fallback_service(app)).await?)
}
