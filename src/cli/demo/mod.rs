//! `canonry demo`

mod site;

use std::fs;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;

use anyhow::Context;
use http::Request;
use http::header::{HOST, REFERER};
use http_body_util::BodyExt;

use super::exit::Exit;
use crate::config::{self, Listen, Origin, Purpose};
use crate::engine::policy::values::BaseUrl;
use crate::proxy::client::{Client, Timeouts};
use crate::server;

const POLICY: &str = r#"
path = { trailing_slash = "add", merge_slashes = true, lowercase = true, index_files = ["index.html"] }
redirect = { fold = true, learn = true, max_age = "0s", maps = ["moves.csv"] }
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
/// Old URLs that the map forgot. The first two have a suggestion.
const FORGOTTEN: [&str; 4] = ["/recipes/focaccia/", "/recipes/rye/", "/jobs/", "/wp-login.php"];
/// A second site, so that the dashboard opens on the overview of all sites.
const SECOND_HOST: &str = "cafe.localhost";
/// What an editor has done in the dashboard already.
const EDITED_MAP: &str = "from,to,status,when\n/team/,/about/,301,\n/shop/*,/shop/,302,missing\n";
/// What `canonry match --format json` prints for an older version of the site.
const MATCHES: &str = r#"{"from":"/our-story.html","to":"/about/","sure":true,"score":0.97,"why":"same title","others":[]}
{"from":"/write-to-us.html","to":"/contact/","sure":true,"score":0.94,"why":"same text","others":[]}
{"from":"/bread.html","to":"/blog/sourdough/","sure":false,"score":0.52,"why":"similar text","others":["/blog/rye/","/blog/focaccia/"]}
{"from":"/guestbook.html","to":null,"sure":false,"score":0,"why":"nothing alike","others":[]}
"#;

/// The store commits once a second.
const UNTIL_STORED: std::time::Duration = std::time::Duration::from_millis(1500);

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
    let (url, origin_url) =
        (format!("http://{address}"), format!("http://{}", origin.local_addr()?));
    let token = config::random_token().context("cannot make a token")?;
    let text = format!(
        "include = [\"second.toml\"]\nsite = {{ url = \"{url}\", aliases = [\"localhost\"] }}\n\
         origin.url = \"{origin_url}\"\nserver.listen = [\"{address}\"]\nlog.access = \"stderr\"\n\
         admin = {{ listen = \"{admin}\", token = \"{token}\", edits = \"edits\" }}\n{POLICY}",
    );
    let second = format!("http://{SECOND_HOST}:{}", address.port());
    let folder = tempfile::tempdir()?;
    let (path, matches) = (folder.path().to_owned(), folder.path().join("matches.json"));
    let host = url.parse::<BaseUrl>().map_err(anyhow::Error::msg)?.host;
    fs::create_dir(path.join("edits"))?;
    fs::write(path.join(format!("edits/{host}.csv")), EDITED_MAP)?;
    fs::write(path.join("moves.csv"), MAP)?;
    fs::write(
        path.join("second.toml"),
        format!("site.url = \"{second}\"\norigin.url = \"{origin_url}\""),
    )?;
    fs::write(&matches, MATCHES)?;
    let load = move |_: Option<&_>| config::from_text("(demo)", &text, &path, Purpose::Serve);
    server::run::<anyhow::Error>(load, server::Upgrades::Refused, |admin| {
        tokio::spawn(site::serve(origin));
        tokio::spawn(async move {
            let dashboard = admin.map(|it| format!("http://{it}/")).unwrap_or_default();
            let toured = tour(&url, &second).await;
            if let Err(cause) =
                toured.and_then(|()| Ok(advise(&url, &dashboard, &token, &matches)?))
            {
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

/// Visits each page once, so that the log and the dashboard have something to show.
async fn tour(url: &str, second: &str) -> anyhow::Result<()> {
    let origin = Origin::at(url.parse().map_err(anyhow::Error::msg)?);
    let (client, timeouts) = (Client::new(&origin)?, Timeouts::uniform(origin.connect_timeout));
    let paths =
        site::paths().chain([VARIANT, FOLDED, LOOPING, MOVED, GONE, "/team/"]).chain(FORGOTTEN);
    let visits = [site::RENAMED[0]].into_iter().chain(paths).map(|path| (url, path));
    for (site, path) in visits.chain([(second, "/"), (url, site::RENAMED[0])]) {
        // The page must be in the store by its second visit, when it has been renamed.
        if site == second {
            tokio::time::sleep(UNTIL_STORED).await;
        }
        let mut request = Request::get(path).header(HOST, site.trim_start_matches("http://"));
        // A scanner's guess comes from no page.
        if !path.ends_with(".php") {
            request = request.header(REFERER, format!("{site}/blog/"));
        }
        client
            .send(&request.body(())?.into_parts().0, None, timeouts)
            .await?
            .into_body()
            .collect()
            .await?;
    }
    // Lets the log catch up, so that the advice comes last on a terminal.
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    Ok(())
}

fn advise(url: &str, dashboard: &str, token: &str, matches: &Path) -> io::Result<()> {
    let matches = matches.display();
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
  Sign in with any user name. The password is this admin token:
    {token}
  There you can act, and undo whatever you did:
    Not found: one click redirects /recipes/focaccia/ to the page that was meant.
    Map: add, change, import and download redirects, and see which ones are used.
    Map, Learned moves: /buns/ was renamed, and canonry found it again. Keep or refuse that.
    Incidents: dismiss the one that you intend, with a reason.
    Map, Import: upload {matches} to review the guesses of a migration.

Stop with Ctrl-C.
"
    )?;
    Ok(())
}
