"""Real Apache and nginx, given `canonry export`, answer as `serve` does, or the row was named."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import ALIAS, HOST, LOOPBACK, SITE
from support.apache import apache_sites
from support.canonry import Proxy, Serve, Table, canonry, json_lines
from support.htaccess import WORDPRESS
from support.nginx import nginx
from support.process import free_port
from support.visitor import Visitor

# Each row, and after `<=` some URLs to try. A row with `!` is one that servers cannot take.
ROWS = r"""
/old,/new/ <= /old /old/ /old?x=%7E&y=a+b /Old /older
/año del niño,/año/ <= /a%C3%B1o%20del%20ni%C3%B1o /a%c3%b1o%20del%20ni%c3%b1o/?a=%20
/привет,/日本語/#top <= /%D0%BF%D1%80%D0%B8%D0%B2%D0%B5%D1%82
    /%D0%BF%D1%80%D0%B8%D0%B2%D0%B5%D1%82?a
"/a,b(c)+[d]",/p/a%20b/ <= /a,b(c)+%5Bd%5D /a%2Cb%28c%29%2B%5Bd%5D /a,bc
"/q""; } %23 x\",/it's;{x}\y/ <= /q%22;%20%7D%20%23%20x%5C
"/quote""d' ;x\",/?a=$uri&b=%{HTTP_HOST}&c=${x} <= /quote%22d'%20;x%5C /quote%22d'%20;x%5C?z
/price$5|6,/price/$1%20/ <= /price$5%7C6 /price%245%7C6?a
/100%25,/percent/ <= /100%25
/what%3F,/question/ <= /what%3F /what
/file.PDF,/files/new.pdf <= /file.PDF /file.pdf /fileXPDF
/Shout,/shout <= /Shout /SHOUT /shout /shout/
/Twin,/twin-1/ <= /Twin
/twin,/twin-2/ <= /twin
/both,/both-1/ <= /both
/both/,/both-2/ <= /both/
/term,/term.html,303 <= /term /term?a=b
/first,/old,302 <= /first /first?a=b
/to-gone,/contest <= /to-gone
/contest,,410 <= /contest /contest/?a /contests
/private/*,,404 <= /private /private/a/b
/sale,https://shop.test/a?b=c#d,307 <= /sale /sale?x=1
/write,mailto:me@example.test <= /write /write?subject=x
/item.php?id=7,/product/ <= /item.php?id=7 /item.php?id=70 /item.php?id=7&a=1 /item.php?a=1&id=7
/item.php?id=7&c=2,/p2/?from=x <= /item.php?c=2&id=7 /item.php?a&id=7&b=%20&c=2&d
    /item.php?id=7&b&c=2
/item.php?id=8,,410 <= /item.php?id=8 /item.php?x&id=8&y /item.php?xid=8
/find?q=año x,/found/ <= /find?q=a%C3%B1o+x /find?q=a%c3%b1o%20x&p=2 /find
/,/home/,302 <= / /?gclid=1 /?s=boots /?a&page_id=22
/?page_id=2,/about/ <= /?page_id=2 /?page_id=2&gclid=1
/drop,/dropped/?a=1,,,drop <= /drop /drop?b=2
/exact,/exactly/,,,exact <= /exact /exact?b=2
/strict/,/s/,,,,case slash <= /strict/ /strict /Strict/
https://old.test/team,/old-team/ <= http://old.test/team https://old.test/team/?a /team
/blog/keep,- <= /blog/keep /blog/keep/
/news/moved,/elsewhere/ <= /news/moved /blog/moved /blog/moved/
/blog/*,/news/* <= /blog /blog/ /blog/a /blog/a/?b=%2F /blog/a/b.png /blogs /blog/ni%C3%B1o%20x
/x/*,/y/*,302 <= /x/a /x/a%0D%0Ab /x/a%3Fb%23c?d=%3F /x/100%25/ /x/wp-admin/
/y/*,/z/* <= /y/a/b /y/a%26b,c
/shop/*,/shop/ <= /shop/hat /shop/ /shop/?a /shop
/ext/*,https://other.test/* <= /ext/a/b?c /ext/
/{year:digits}/{month:digits}/{slug}.html,/{slug} <= /2019/05/hi.html /2019/05/v1.2.html
    /a/05/b.html
/tag/{name}/,/list/?tag={name}#top <= /tag/a /tag/%C3%B1/?x=%20 /tag/a/b
/docs/{v}/*,/manual/{v}/* <= /docs/1 /docs/1/ /docs/1/a/b
^/p/(\d+)$,/post/$1/?ref=old <= /p/7 /p/7/ /p/7?a=%20 /p/x
^/w/(\w+)-(?<rest>[а-я ]+)$,/word/${rest}/$1/ <= /w/a%C3%B1o-%D0%B4%20%D0%B0 /w/a-b
^(/wiki/.*)$,https://wiki.test/$1 <= /wiki/a?b
^/open(/?.*)$,https://wiki.test/$1 <= /open.evil.test
^/view\.php\?id=(\d+)$,/v/$1/,,,regex <= /view.php?id=3 /view.php?id=3&a /view.php
^/all/(.*)$,/every/$1,,,regex <= /all/a/ /all/a/?b=c
/wp-content/uploads/a.png,/wp-content/uploads/b.png <= /wp-content/uploads/a.png
!/lost/*,/,302,missing <= /lost/a
!/lost-page,/about/,,missing <= /lost-page
"""
ORDINARY = f"""/about /about/ /about//team /about/index.php /about/index.php?a /style.css /a.b/c
    http://{HOST}/ http://{HOST}/about?a=%20 http://{ALIAS}/old?a https://{ALIAS}/blog/a
    https://a.old.test/about http://{ALIAS}/wp-admin http://{ALIAS}/wp-json/a /wp-json/a
    /api/a /api/a/ http://{ALIAS}/api/a /old?preview=1 http://{ALIAS}/about?preview=1
    http://{ALIAS}/.well-known/acme-challenge/Tok http://{ALIAS}/.well-known/security.txt"""
POSTS = f"""/old /sale /sale?a /about http://{ALIAS}/about
    http://{ALIAS}/.well-known/acme-challenge/a"""
API = {"paths": ["/api/**"], "path": {"trailing_slash": "keep"}}
POLICIES: dict[str, Table] = {
    "plain": {},
    "wordpress": {
        "site": {"preset": "wordpress"},
        "redirect": {"fold": False},
        "rule": [API],
    },
    "no slash": {
        "path": {"trailing_slash": "remove"},
        "redirect": {"other_methods": "all"},
    },
}
# Enough pages for nginx to find them by hashing, some of them long.
FILLER = [f"/Page-{n}{'-long' * (n % 40)},/new-{n}/" for n in range(3000)]
Answer = tuple[int, str | None]


def whole(url: str) -> str:
    return SITE + url if url.startswith("/") else url


class Site:
    """A policy and its map, served by canonry in front of an origin that lacks only /lost…"""

    def __init__(self, proxy: Proxy, rows: list[tuple[str, str]]) -> None:
        self.proxy, self.rows = proxy, rows

    def export(self, *flags: str) -> tuple[str, set[int]]:
        """The file, and the lines of the map that are named."""
        done = canonry("export", "--config", self.proxy.config, "--to", *flags)
        assert done.returncode == (1 if "exported" in done.stderr else 0), done.stderr
        named = re.findall(r"moves\.csv:(\d+): (?:not|partly) exported", done.stderr)
        return done.stdout, {int(line) for line in named}

    def urls(self, named: set[int]) -> list[str]:
        kept = [urls for line, (_, urls) in enumerate(self.rows, 2) if line not in named]
        return [whole(url) for url in " ".join([*kept, ORDINARY]).split()]


@pytest.fixture(params=[*POLICIES, "large", "large wordpress"])
def site(request: pytest.FixtureRequest, serve: Serve, tmp_path: Path) -> Iterator[Site]:
    text = ROWS.strip().replace("\n    ", " ")
    rows = [(row, urls) for row, urls in (it.split(" <= ") for it in text.splitlines())]
    if "large" in request.param:
        rows += [(row, "") for row in FILLER]
        rows += [("/last,/new/", "/Page-0 /page-0 /Page-1-long/?a /Page-1-long%7C")]
    lines = [
        "from,to,status,when,query,match",
        *(row.removeprefix("!") for row, _ in rows),
    ]
    (tmp_path / "moves.csv").write_text("\n".join(lines))
    (home := tmp_path / "origin").mkdir()
    port = free_port()
    with nginx(home, port, "location /lost { return 404; } location / { return 200 page; }"):
        base = {
            "site": {"url": SITE, "aliases": [ALIAS, "old.test", "*.old.test"]},
            "origin": {"url": f"http://{LOOPBACK}:{port}"},
            "server": {"trusted_proxies": [LOOPBACK]},
            "redirect": {"maps": [str(tmp_path / "moves.csv")]},
        }
        yield Site(serve(base, **POLICIES.get(request.param.removeprefix("large "), {})), rows)


def answer(visitor: Visitor, method: str, url: str) -> Answer:
    """Escapes mean the same in either case, and a server passes them on as they came."""
    got = visitor.request(method, url)
    return got.status, got.location and re.sub("%..", lambda it: it[0].upper(), got.location)


def assert_answers_as_serve(site: Site, port: int, named: set[int]) -> None:
    assert named == {line for line, (row, _) in enumerate(site.rows, 2) if row[0] == "!"}
    requests = [("GET", url) for url in site.urls(named)]
    requests += [("POST", whole(url)) for url in POSTS.split()]
    with site.proxy.visitor() as ours, Visitor(port) as theirs:
        pairs = {it: (answer(ours, *it), answer(theirs, *it)) for it in requests}
    differences = [f"{it}: {pair}" for it, pair in pairs.items() if pair[0] != pair[1]]
    assert not differences, "\n".join(differences)
    assert {pair[0][0] for pair in pairs.values()} >= {200, 301, 302, 303, 307, 404, 410}


@contextmanager
def exported_nginx(site: Site, home: Path, locations: str) -> Iterator[int]:
    (home / "http.conf").write_text(site.export("nginx", "--part", "http")[0])
    (home / "server.conf").write_text(site.export("nginx", "--part", "server")[0])
    port = free_port()
    with nginx(home, port, f"include server.conf; {locations}", "include http.conf;") as server:
        yield port
    assert "[warn]" not in server.stderr.read_text()


def test_apache_answers_as_serve_does(site: Site) -> None:
    block, named = site.export("htaccess")
    with apache_sites({HOST: {".htaccess": block + WORDPRESS, "index.php": "A page."}}) as port:
        assert_answers_as_serve(site, port, named)


def test_nginx_answers_as_serve_does(site: Site, tmp_path: Path) -> None:
    locations = "location / { try_files $uri /index.php; } location = /index.php { return 200; }"
    with exported_nginx(site, tmp_path, locations) as port:
        assert_answers_as_serve(site, port, site.export("nginx", "--part", "http")[1])


@pytest.mark.parametrize("site", ["no slash"], indirect=True)
def test_a_real_folder_keeps_its_slash_and_a_strange_host_is_left_alone(
    site: Site, tmp_path: Path
) -> None:
    files = {".htaccess": site.export("htaccess")[0], "real/index.html": "A page."}
    (tmp_path / "real").mkdir()
    (tmp_path / "real" / "index.html").write_text("A page.")
    with (
        apache_sites({HOST: files}) as apache_port,
        exported_nginx(site, tmp_path, f"root {tmp_path};") as nginx_port,
    ):
        for port in apache_port, nginx_port:
            with Visitor(port) as visitor:
                assert answer(visitor, "GET", f"{SITE}/real/") == (200, None)
                assert answer(visitor, "GET", "http://staging.test/old") == (404, None)
                stated = {"Forwarded": "for=192.0.2.1;proto=https"}
                assert visitor.get(f"http://{HOST}/real/", stated).status == 200


def test_one_nginx_takes_the_exports_of_several_sites(tmp_path: Path) -> None:
    for name in "a", "b":
        (tmp_path / f"{name}.csv").write_text(f"/old,/new-{name}")
        policy = f"site.url = 'http://{name}.test'\nredirect.maps = ['{name}.csv']\n"
        (tmp_path / f"{name}.toml").write_text(policy + "origin.url = 'http://127.0.0.1:8080'")
    config = tmp_path / "a.toml"
    config.write_text("include = ['b.toml']\n" + config.read_text())
    command = ["export", "--config", str(config), "--to", "nginx", "--part"]
    unnamed = canonry(*command, "http")
    assert (unnamed.returncode, unnamed.stdout) == (2, "")
    assert "--site" in unnamed.stderr
    http, server = (
        "".join(canonry(*command, part, "--site", f"http://{it}.test").stdout for it in "ab")
        for part in ("http", "server")
    )
    port = free_port()
    with nginx(tmp_path, port, server + "return 200;", http), Visitor(port) as visitor:
        for name in "a", "b":
            site = f"http://{name}.test"
            assert answer(visitor, "GET", f"{site}/old") == (301, f"{site}/new-{name}")
            assert answer(visitor, "GET", f"{site}/page") == (200, None)
            assert answer(visitor, "GET", f"https://{name}.test/page") == (
                301,
                f"{site}/page",
            )


@pytest.mark.parametrize("site", POLICIES, indirect=True)
@pytest.mark.parametrize("form", ["htaccess", "nginx --part http", "netlify", "redirection"])
def test_importing_an_export_gives_the_same_answers(site: Site, form: str, tmp_path: Path) -> None:
    text, named = site.export(*form.split())
    urls = site.urls(set())
    if form == "redirection":
        # The plugin cannot tell that a captured segment with a dot gets no slash.
        urls = [url for url in site.urls(named) if not url.endswith("/v1.2.html")]

    def answers() -> list[tuple[str, int | None, str | None]]:
        explained = canonry("explain", "--config", site.proxy.config, "--format", "json", *urls)
        return [(it["url"], it["status"], it["location"]) for it in json_lines(explained.stdout)]

    before = answers()
    (tmp_path / "exported").write_text(text + (WORDPRESS if form == "htaccess" else ""))
    imported = canonry("import", "--from", form.split()[0], tmp_path / "exported")
    assert imported.returncode == 0, imported.stderr
    (tmp_path / "moves.csv").write_text(imported.stdout)
    after = answers()
    assert len(before) == len(after) == len(urls) > 100
    differences = [str(it) for it in zip(before, after, strict=True) if it[0] != it[1]]
    assert not differences, "\n".join(differences)
