"""Working with the dashboard and printing the report, in Chromium on a desktop and a phone.

Each test leaves its pictures in its temporary folder; `--basetemp` chooses where that is.
"""

import sqlite3
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from support import ALIAS, HOST, SITE
from support.browser import chromium
from support.canonry import Proxy, Serve, canonry
from support.scripted import scripted_origin

PIXEL = '<img src="/wp-content/plugins/pixel-pro/p.gif">'
BOOKS = "https://xn--bcher-kva.example.test"
LONG = f"/{'very-long-' * 60}end/"
WIDTHS = {"desktop": 1280, "phone": 360}
Heads = dict[str, str]


def canonical(url: str) -> str:
    return f'<link rel="canonical" href="{url}">'


@pytest.fixture
def heads() -> Heads:
    return {
        **{f"/post-{n}/": PIXEL + canonical(f"{SITE}/post-{n}/") for n in range(60)},
        "/banner/": '<div id="banner"></div>' + canonical(f"{SITE}/banner/"),
        "/ni%C3%B1o/": "",
        "/summer%20sale/": "",
        LONG: "",
        "/hello-world/": canonical(f"{SITE}/hello-world/"),
    }


@pytest.fixture
def proxy(serve: Serve, heads: Heads, tmp_path: Path) -> Iterator[Proxy]:
    with scripted_origin(heads) as origin:
        second = tmp_path / "books.toml"
        second.write_text(f'site.url = "{BOOKS}"\norigin.url = "{origin}"')
        running = serve(
            {"site": {"url": SITE, "aliases": [ALIAS]}, "origin": {"url": origin}},
            include=[str(second)],
            server={"trusted_proxies": ["127.0.0.1"]},
            path={"trailing_slash": "add"},
        )
        with running.visitor() as visitor:
            own = {"Referer": f"http://{ALIAS}/menu/", "User-Agent": "Googlebot/2.1"}
            for path in ("/hello-world", "/2019/hello-world.html", "/.env"):
                visitor.get(SITE + path, {} if path == "/.env" else own)
            for path in (*heads, "/banner/?ref=news"):
                visitor.get(SITE + path)
            visitor.get(f"{BOOKS}/ni%C3%B1o/")
        running.wait_until(lambda: "bücher" in report(running, "--search", "bücher"), "findings")
        yield running


@pytest.fixture(params=WIDTHS)
def tab(proxy: Proxy, request: pytest.FixtureRequest) -> Iterator[Page]:
    with chromium(proxy) as page:
        page.set_viewport_size({"width": WIDTHS[request.param], "height": 800})
        yield page


def report(proxy: Proxy, *flags: str) -> str:
    return canonry("report", "--config", proxy.config, *flags).stdout


def test_every_screen_fits(proxy: Proxy, tab: Page, tmp_path: Path) -> None:
    file = tmp_path / "report.html"
    file.write_text(report(proxy, "--format", "html"))
    screens = {
        "incidents": proxy.admin_url("/"),
        "findings": proxy.admin_url(f"/findings?site={HOST}&rule=canonical-missing"),
        "page": proxy.admin_url(f"/page?url={SITE}/banner/"),
        "not-found": proxy.admin_url("/not-found"),
        "redirects": proxy.admin_url("/redirects"),
        "report": file.as_uri(),
    }
    for name, url in screens.items():
        tab.goto(url)
        tab.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
        assert LONG not in tab.inner_text("body"), name

    tab.goto(screens["page"])
    expect(tab.get_by_text("Line 4 of")).to_be_visible()
    tab.goto(screens["findings"])
    site, button = tab.locator("select[name=site]"), tab.get_by_role("button", name="Filter")
    expect(site).to_have_value(SITE)
    site_box, button_box = site.bounding_box(), button.bounding_box()
    assert site_box
    assert button_box
    assert site_box["width"] > 160
    assert tab.evaluate("innerWidth") < 1280 or abs(site_box["y"] - button_box["y"]) < 2


def test_filters_compose_and_back_restores_what_is_shown(proxy: Proxy, tab: Page) -> None:
    tab.goto(proxy.admin_url(f"/?site={HOST}"))
    tab.get_by_role("link", name="All 60 pages").click()
    expect(tab.locator(".place")).to_have_text("Findings 1–50 of 60 · page 1 of 2")
    tab.get_by_label("Search findings").fill("post 1")
    tab.keyboard.press("Enter")
    expect(tab.locator(".place")).to_contain_text("of 11")
    tab.locator("select[name=state]").select_option("resolved")
    tab.get_by_role("button", name="Filter").click()
    expect(tab.get_by_text("No finding matches")).to_be_visible()
    assert "incident=" in tab.url
    assert HOST in tab.url
    assert "q=post+1" in tab.url
    tab.go_back()
    expect(tab.locator(".place")).to_contain_text("of 11")
    expect(tab.locator("select[name=state]")).to_have_value("")


def test_unicode_is_readable_and_searchable(proxy: Proxy, tab: Page) -> None:
    books = "https://bücher.example.test/niño/"
    searches = {"bücher": books, "NIÑO": f"{SITE}/niño/", "summer sale": f"{SITE}/summer%20sale/"}
    for text, url in searches.items():
        tab.goto(proxy.admin_url("/"))
        tab.get_by_label("Search findings").fill(text)
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("link", name=url, exact=True).first).to_be_visible()


def test_check_again_settles_an_incident(proxy: Proxy, tab: Page, heads: Heads) -> None:
    heads["/banner/"] = canonical(f"{SITE}/banner/")
    tab.goto(proxy.admin_url("/"))
    incident = tab.locator("article", has_text='id="banner"')
    expect(incident).to_contain_text("2 pages")
    incident.get_by_role("button", name="Check again").click()
    expect(tab.get_by_role("status")).to_have_text("Checked 2 URLs again.")
    expect(incident).to_contain_text("fixed just now")
    expect(incident.get_by_role("button")).to_have_count(0)


def test_the_lines_that_it_shows_ignore_the_incident(proxy: Proxy, tab: Page) -> None:
    tab.goto(proxy.admin_url("/"))
    incident = tab.locator("article", has_text="pixel-pro")
    expect(incident.locator(".blame")).to_contain_text("Probably the plugin pixel-pro")
    incident.get_by_text("Ignore it").click()
    proxy.edit(**tomllib.loads(incident.locator("pre").inner_text()))
    proxy.reload()
    tab.reload()
    expect(incident).to_have_count(0)
    tab.get_by_role("link", name="Ignored").click()
    expect(incident).to_contain_text("60 pages")


def test_summary_and_remedies_of_6000_findings_print_on_two_sheets(
    proxy: Proxy, tmp_path: Path
) -> None:
    # Every rule, each with many culprits and a long blame: the most that the front can hold.
    names = canonry("report", "--rule", "?").stderr.partition("nearest first, ")[2]
    rules = names.splitlines()[0].split(", ")
    assert len(rules) > 25
    blame = f'{{"kind":"plugin","name":"{"n" * 40}","file":"{"dir/" * 40}a.php","certain":true}}'
    database = tmp_path / "large.db"
    with closing(sqlite3.connect(proxy.home / "canonry.db")) as live:
        live.execute("VACUUM INTO ?", [str(database)])
    with closing(sqlite3.connect(database)) as db, db:
        (now,) = db.execute("SELECT max(last_seen) FROM pages").fetchone()
        for n in range(1000, 7000):
            incident, url = 1000 + n % 600, f"{SITE}/page-{n}/"
            rule, culprit = rules[incident % len(rules)], f"<div id='{'x' * 150}{incident}'>"
            db.execute(
                "INSERT OR IGNORE INTO incidents (id, site, rule, culprit, severity, opened_at,"
                " blame) VALUES (?, ?, ?, ?, 3, ?, ?)",
                [incident, SITE, rule, culprit, now, blame],
            )
            db.execute(
                "INSERT INTO pages (id, key, site, url, status, noindex, views, last_seen)"
                " VALUES (?, ?, ?, ?, 200, 0, 1, ?)",
                [n, url, SITE, url, now],
            )
            db.execute(
                "INSERT INTO findings (id, page, rule, severity, source, repaired, count,"
                " first_seen, last_seen, resolved_at, culprit, message, incident)"
                " VALUES (?, ?, ?, 3, 0, 0, 1, ?, ?, NULL, ?, 'wrong', ?)",
                [n, n, rule, now, now, culprit, incident],
            )
    file, pdf = tmp_path / "report.html", tmp_path / "report.pdf"
    file.write_text(canonry("report", "--database", database, "--format", "html").stdout)
    with chromium(proxy) as page:
        page.goto(file.as_uri())
        for paper in ("A4", "Letter"):
            margins = dict.fromkeys(("top", "right", "bottom", "left"), "15mm")
            page.pdf(path=pdf, format=paper, margin=margins, page_ranges="1-3")  # type: ignore[arg-type]
            text = subprocess.check_output(["pdftotext", pdf, "-"], text=True)
            first, second, third = text.split("\f")[:3]
            assert "Summary" in first
            assert "What to do" in first
            assert "in detail" not in first
            assert "Open problems in detail" in second + third
            assert "give the remedies for" in first + second
            assert "Contents" in first
        page.pdf(path=pdf, format="A4", margin=margins)  # type: ignore[arg-type]
    whole = subprocess.check_output(["pdftotext", pdf, "-"], text=True)
    assert "The HTML file has" in whole
    assert whole.count("\f") <= 12
