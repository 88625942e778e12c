"""`import`, then `explain`, ends where Apache's own chain of redirects ends."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import HOST
from support.apache import apache
from support.canonry import canonry, json_lines
from support.htaccess import WORDPRESS
from support.visitor import Visitor

SITE = f"http://{HOST}"


@dataclass(frozen=True)
class Case:
    htaccess: str
    paths: str
    folder: str = ""


CASES = {
    "mod_alias": Case(
        rf"""
        Redirect 301 /old /new
        Redirect /temporary https://other.test/there
        RedirectPermanent /about.html {SITE}/about/
        RedirectTemp /folder/ /other-folder/
        Redirect permanent /page /a-page/
        Redirect 307 /joined/ /j-
        Redirect 308 /shop/ https://shop.test/
        Redirect gone /contest
        Redirect 404 /private
        redirect 301 "/two words" /words
        Redirect 301 /año /year
        Redirect 301 /a,b(c) /punctuation#top
        Redirect 301 /item /product?id=7
        Redirect 301 /first /old/deep
        Redirect 302 /old/shadowed.html /never
        Redirect 301 /slash/ /with/
        Redirect 302 /slash /without
        Redirect 301 \
            /continued /line
        RedirectMatch 301 ^/(\d{{4}})/(\d\d)/([^/]+)\.html$ /$3/
        RedirectMatch 301 \.aspx$ /from-asp
        RedirectMatch 410 ^/tmp/
        RedirectMatch ^(/docs/.*)$ https://docs.test$1
        RedirectMatch 301 (?i)^/LOUD$ /quiet
        RedirectMatch 301 ^/w/(\w+)$ /word/$1
        RedirectMatch 301 ^/(one|two)/?$ /number-$1
        Redirect 301 /2019/05/late.html /never
        """,
        """/old /old/ /old/a/b.html?x=%7E&y /older /Old /temporary /temporary/x?q=1 /about.html
        /about.html?a=1 /about.html/x /folder/ /folder/a /page /page/ /page/x /joined/ /joined/x
        /shop/ /shop/a/b /contest /contest/x /contests /private/x /two%20words /two%20words/x
        /a%C3%B1o /a%c3%b1o/ni%C3%B1o /a,b(c) /item /first /first/x /old/shadowed.html /slash/
        /slash /slash/x /continued /2019/05/hello.html /2019/5/hello.html /2019/05/late.html
        /a/b.aspx /tmp/x /docs/a?b /loud /w/abc /w/ni%C3%B1o /one /two/ /three""",
    ),
    "mod_rewrite": Case(
        r"""
        Redirect 301 /both /from-alias
        RewriteEngine On
        RewriteRule ^both$ /from-rewrite [R=301,L]
        RewriteRule ^keep/this - [L]
        RewriteRule ^keep/(.*)$ /kept/$1 [R=301,L]
        RewriteRule ^/?old-page/?$ /new-page/ [R=permanent,L]
        RewriteRule ^blog$ /home [R,L]
        RewriteRule ^blog/(.*)$ /news/$1 [L,R=301]
        RewriteRule ^blog/late$ /never [R=301,L]
        RewriteRule ^Shout/(.+) https://other.test/$1 [NC,R=307,L]
        RewriteRule ^gone - [G]
        RewriteRule ^missing$ - [R=404,L]
        RewriteRule \.cfm$ /from-cfm [redirect=301,last]
        RewriteRule ^p/(\d+)$ /post/$12?id=$1 [R=301,QSA,L]
        RewriteRule ^hash$ /page#part [R=301,NE,L]
        RewriteRule ^escaped$ /page#part [R=301,L]
        RewriteRule ^with\ space$ /space [R=301,L]
        RewriteRule "^in quotes$" "/quotes" [R=301,L]
        RewriteRule ^whole/ https://other.test%{REQUEST_URI} [R=301,L]
        RewriteRule ^zero/[a-z]+ /was/$0 [R=301,L]
        RewriteRule ^host$ http://%{HTTP_HOST}/same-host [R=308,L]
        RewriteRule ^x$|^y$ /x-or-y [R=301,L]
        RewriteRule ^relative$ to-here [R=301,L]
        RewriteRule ^chain$ /blog/a [R=302,L]
        RewriteRule ^to-gone$ /gone [R=301,L]
        RewriteRule ^$ /start [R=302,L]
        """
        + WORDPRESS
        + "Redirect 301 /after /the-block\n",
        """/both /both/x /keep/this /keep/this/too /keep/that /old-page /old-page/ /old-page/x /blog
        /blog/ /blog/a/b?c=d /blog/late /shout/A /gone /gone-too /missing /a/b.cfm /p/7 /p/7?a=b
        /p/x /hash /escaped /with%20space /in%20quotes /whole/a/b?c /zero/ab1 /host /x /y /xy
        /relative /chain /to-gone / /after/x /ordinary/""",
    ),
    "a rule about slashes": Case(
        """
        RewriteEngine On
        RewriteRule ^(.*)/$ /$1 [R=301,L]
        RewriteRule ^old/(.+)$ /new/$1 [R=301,L]
        """,
        "/a/ /a /old/a /old/a/",
    ),
    "in a folder": Case(
        """
        RewriteEngine On
        RewriteBase /blog/
        RewriteRule ^a$ b [R=301,L]
        RewriteRule ^c/(.*) /d/$1 [R=301,L]
        Redirect 301 /blog/e /f
        """,
        "/blog/a /a /blog/c/x /c/x /blog/e/x",
        folder="blog",
    ),
}


def apache_ends(visitor: Visitor, url: str) -> tuple[str, str | None]:
    """Whether the chain is permanent or temporary, and its last URL; or that it is gone."""
    statuses: list[int] = []
    while url.startswith(f"{SITE}/") and len(statuses) < 10:
        answer = visitor.get(url)
        if answer.status == 410:
            return "gone", None
        if answer.location is None:
            assert answer.status in (200, 404), url
            break
        # Apache doubles a slash where a prefix and its target disagree, and writes lower-case hex.
        url = re.sub("(?<!:)//", "/", answer.location)
        url = re.sub("%[0-9a-f]{2}", lambda escape: escape[0].upper(), url)
        statuses.append(answer.status)
    return kind(*statuses), url if statuses else None


def kind(*statuses: int | None) -> str:
    if 410 in statuses:
        return "gone"
    if {302, 303, 307} & set(statuses):
        return "temporary"
    return "permanent" if {301, 308} & set(statuses) else "stays"


@pytest.mark.parametrize("name", CASES)
def test_the_map_ends_where_apache_ends(name: str, tmp_path: Path) -> None:
    case, config = CASES[name], tmp_path / "canonry.toml"
    (tmp_path / ".htaccess").write_text(case.htaccess)
    imported = canonry("import", tmp_path / ".htaccess")
    assert imported.returncode == 0, imported.stderr
    (tmp_path / "moves.csv").write_text(imported.stdout)
    config.write_text(f"site.url = '{SITE}'\nredirect.maps = ['moves.csv']")

    urls = [SITE + path for path in case.paths.split()]
    explained = canonry("explain", "--config", config, "--format", "json", *urls)
    assert (explained.returncode, explained.stderr) == (0, "")
    rows = json_lines(explained.stdout)
    ours = {row["url"]: (kind(row["status"]), row["location"]) for row in rows}
    with apache(case.htaccess, case.folder) as port, Visitor(port) as visitor:
        assert ours == {url: apache_ends(visitor, url) for url in urls}, imported.stdout
    assert any(location for _, location in ours.values())
