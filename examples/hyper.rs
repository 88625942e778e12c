//! A plain hyper server with the redirect layer alone.
//!
//! ```sh
//! cargo run --example hyper -- 127.0.0.1:3000
//! curl -i 'http://127.0.0.1:3000//docs/index.html?utm_source=news'
//! ```

use std::convert::Infallible;

use canonry::{Policy, RedirectLayer, SchemeSource};
use hyper::server::conn::http1;
use hyper::{Request, Response, body::Incoming};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tower::Layer;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    let policy = Policy::from_toml(&format!(
        r#"
        site.url = "http://{}"
        path = {{ merge_slashes = true, index_files = ["index.html"] }}
        "#,
        listener.local_addr()?
    ))?;
    println!("listening on {}/", policy.origin());

    let redirects = RedirectLayer::new(policy.clone(), SchemeSource::Http);
    let service = redirects.layer(tower::service_fn(move |request: Request<Incoming>| {
        let canonical = policy.canonical(request.uri().path(), request.uri().query());
        async move { Ok::<_, Infallible>(Response::new(format!("This is {canonical}\n"))) }
    }));
    loop {
        let (socket, _) = listener.accept().await?;
        let service = TowerToHyperService::new(service.clone());
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}
