//! `canonry demo`

mod site;

use std::fs;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use http::Request;
use http::header::{HOST, REFERER};
use http_body_util::BodyExt;

use super::exit::Exit;
use crate::config::{self, Listen, Origin, Purpose};
use crate::proxy::client::{Client, Timeouts};
use crate::server;

const POLICY: &str = r#"
path = { trailing_slash = "add", merge_slashes = true, lowercase = true, index_files = ["index.html"] }
redirect = { fold = true, max_age = "0s", maps = ["moves.csv"] }
rule = [{ paths = ["/repaired/**"], html = { mode = "repair", rewrite = ["links"] } }]
"#;
const MAP: &str = "\
from,to,status
/{year:digits}/{month:digits}/{slug}.html,/blog/{slug}/
/contest/,,410
";
const VARIANT: &str = "//About/index.html?utm_source=news";
const FOLDED: &str = "/old-shop";
const LOOPING: &str = "/looping/";
const MOVED: &str = "/2019/05/sourdough.html";
const GONE: &str = "/contest/";
/// An old URL that the map forgot.
const FORGOTTEN: &str = "/recipes/focaccia/";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where the proxy listens [default: 127.0.0.1:8000, or a free port]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<Listen>,
    /// Where the dashboard listens [default: 127.0.0.1:9090, or a free port]
    #[arg(long, value_name = "ADDRESS")]
    admin: Option<Listen>,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let (address, admin) = (choose(args.listen, 8000)?, choose(args.admin, 9090)?);
    let origin = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{address}");
    let text = format!(
        "site = {{ url = \"{url}\", aliases = [\"localhost\"] }}\norigin.url = \"http://{}\"\n\
         server.listen = [\"{address}\"]\nadmin.listen = \"{admin}\"\nlog.access = \"stderr\"\n{POLICY}",
        origin.local_addr()?,
    );
    let folder = tempfile::tempdir()?;
    let path = folder.path().to_owned();
    fs::write(path.join("moves.csv"), MAP)?;
    let load = move |_: Option<&_>| config::from_text("(demo)", &text, &path, Purpose::Serve);
    server::run::<anyhow::Error>(load, server::Upgrades::Refused, |bound| {
        tokio::spawn(site::serve(origin, url.clone()));
        tokio::spawn(async move {
            if let Err(cause) = tour(&url, bound.admin).await {
                tracing::error!(%cause, "the demo could not visit its own site");
            }
        });
    })?;
    Ok(Exit::Clean)
}

/// Uses the address that was asked for, or else the usual port if it is free, or else any port.
fn choose(asked: Option<Listen>, usual: u16) -> anyhow::Result<SocketAddr> {
    let defaults = [usual, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    match asked {
        Some(Listen(address)) if !address.ip().is_loopback() => {
            anyhow::bail!("the demo listens on loopback only, such as 127.0.0.1:{usual}")
        }
        Some(Listen(address)) if address.port() != 0 => Ok(address),
        Some(Listen(address)) => Ok(TcpListener::bind(address)?.local_addr()?),
        None => Ok(TcpListener::bind(&defaults[..])?.local_addr()?),
    }
}

/// Visits each page once to fill the log and the dashboard, and prints what to try.
async fn tour(url: &str, admin: Option<SocketAddr>) -> anyhow::Result<()> {
    let origin = Origin::at(url.parse().map_err(anyhow::Error::msg)?);
    let (client, timeouts) = (Client::new(&origin)?, Timeouts::uniform(origin.connect_timeout));
    for path in site::paths().chain([VARIANT, FOLDED, LOOPING, MOVED, GONE, FORGOTTEN]) {
        let request = Request::get(path)
            .header(HOST, url.trim_start_matches("http://"))
            .header(REFERER, format!("{url}/blog/"));
        client
            .send(&request.body(())?.into_parts().0, None, timeouts)
            .await?
            .into_body()
            .collect()
            .await?;
    }
    // Lets the log catch up, so that the advice comes last on a terminal.
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    let dashboard = admin.map(|address| format!("http://{address}/")).unwrap_or_default();
    writeln!(
        io::stdout(),
        "
canonry is serving a small site with planted faults at {url}/
The findings from one visit to each page are in the log above. Try:

  Any variant takes one hop, and keeps its campaign parameter:
    curl -i '{url}{VARIANT}'
  So does a page that the origin has moved:
    curl -i {url}{FOLDED}
  A redirect map moves an old permalink, and says that a contest is gone:
    curl -i {url}{MOVED}
    curl -i {url}{GONE}
  A page on which proxy and origin would loop is served all the same:
    curl -i {url}{LOOPING}
  A pixel strands this canonical in the body, and its last link names the old permalink.
  On the second page, the tag is repaired and the link rewritten in flight:
    curl {url}/blog/rye/
    curl {url}/repaired/
  This page has a Spanish version, which does not name it back in its hreflang:
    curl {url}/about/
  The dashboard shows what broke, who is to blame, and what is not found:
    {dashboard}

Stop with Ctrl-C.
"
    )?;
    Ok(())
}
