"""Each job of an editor in Chromium, with the proxy's real answer after it and after a restart.

The last test leaves pictures of every screen in its temporary folder; `--basetemp` chooses where.
"""

import base64
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import Locator, Page, expect

from support import HOST, SITE
from support.browser import chromium
from support.canonry import Proxy, Serve, canonry, json_lines
from support.scripted import scripted_origin

TOKEN = "a token that is long enough"
SHOP = "https://shop.example.test"
PIXEL = '<img src="/pixel.gif">'
SOUND = ["/about/", "/blog/sourdough/", "/blog/focaccia/", "/blog/pumpernickel/", "/contact/"]
MISSING = [
    "/recipes/sourdough/",
    "/recipes/focaccia/",
    "/2019/pumpernickel.html",
    "/jobs/",
    "/.env",
]
TEXT = """<main>Warm the milk, stir in the yeast and the butter, and knead the dough until it is
smooth. Roll it out, spread it with sugar and cinnamon, and bake the slices until golden."""
GUESSES = [
    {"from": "/our-story", "to": "/about/", "sure": True, "score": 0.9, "why": "same title"},
    {"from": "/bread", "to": SOUND[1], "sure": False, "why": "similar text", "others": SOUND[2:4]},
    {"from": "/guestbook", "to": None, "sure": False, "score": 0, "why": "nothing alike"},
    {"from": "/write", "to": None, "sure": False},
    {"from": "/undecided", "to": "/about/", "sure": False},
    {"from": "/contact/", "to": "/contact/", "sure": True},
]


@dataclass
class Editor:
    proxy: Proxy
    tab: Page
    heads: dict[str, str]

    def open(self, path: str) -> None:
        self.tab.goto(self.proxy.admin_url(path))

    def press(self, name: str, within: Locator | None = None) -> None:
        with self.tab.expect_navigation():
            (within or self.tab).get_by_role("button", name=name, exact=True).click()

    def row(self, text: str) -> Locator:
        return self.tab.locator("tbody tr", has_text=text)

    def add(self, source: str, target: str) -> None:
        self.tab.get_by_label("From", exact=True).fill(source)
        self.tab.get_by_label("To", exact=True).fill(target)
        self.press("Add")

    def upload(self, file: Path) -> None:
        self.open(f"/map?site={HOST}")
        self.tab.get_by_role("link", name="Import").click()
        self.tab.get_by_label("File").set_input_files(file)
        self.press("Preview")

    def sees(self, answers: dict[str, str]) -> None:
        """Each path's status, and where it leads."""
        with self.proxy.visitor() as visitor:
            got = {path: visitor.get(SITE + path) for path in answers}
        short = {p: f"{it.status} {it.location or ''}".replace(SITE, "") for p, it in got.items()}
        assert {path: text.strip() for path, text in short.items()} == answers

    def restart(self) -> None:
        self.proxy = self.proxy.restarted()

    def sees_for_good(self, answers: dict[str, str]) -> None:
        self.sees(answers)
        self.restart()
        self.sees(answers)

    def rename_a_page(self) -> None:
        """Publishes /buns/, and then moves it to /rolls/, which canonry learns by its text."""

        def is_remembered() -> bool:
            sql = "SELECT 1 FROM pages WHERE url = ? AND fingerprint IS NOT NULL"
            with closing(sqlite3.connect(self.proxy.home / "canonry.db")) as store:
                return bool(store.execute(sql, [SITE + path]).fetchone())

        for path in ("/buns/", "/rolls/"):
            self.heads.pop("/buns/", None)
            self.heads[path] = (
                f'<title>Buns</title><link rel="canonical" href="{SITE}{path}">{TEXT}'
            )
            self.sees({path: "200"})
            self.proxy.wait_until(is_remembered, f"the text of {path}")
        self.sees({"/buns/": "301 /rolls/"})
        moves = ("report", "--config", self.proxy.config, "--moves")
        self.proxy.wait_until(lambda: "/rolls/" in canonry(*moves).stdout, "the move")

    def report(self, *flags: str) -> list[str]:
        out = canonry("report", "--config", self.proxy.config, "--format", "json", *flags).stdout
        return sorted(row.get("page") or row["url"] for row in json_lines(out))


@pytest.fixture
def editor(serve: Serve, tmp_path: Path) -> Iterator[Editor]:
    """Fails if a screen loads anything from elsewhere, or breaks its own security policy."""
    heads = dict.fromkeys(SOUND, "") | {"/post-1/": PIXEL, "/post-2/": PIXEL}
    for path in heads:
        heads[path] += f'<link rel="canonical" href="{SITE}{path}">'
    with scripted_origin(heads) as origin:
        (tmp_path / "shop.toml").write_text(f'site.url = "{SHOP}"\norigin.url = "{origin}"')
        (tmp_path / "moves.csv").write_text("from,to\n/team/,/about/\n/news/*,/blog/*\n")
        proxy = serve(
            {"site": {"url": SITE}, "origin": {"url": origin}},
            include=[str(tmp_path / "shop.toml")],
            redirect={"maps": [str(tmp_path / "moves.csv")], "learn": True},
            server={"trusted_proxies": ["127.0.0.1"]},
            admin={"token": TOKEN, "edits": "edits"},
        )
        with proxy.visitor() as visitor:
            for path in (*heads, "/team/", *MISSING):
                visitor.get(SITE + path, {} if path == "/.env" else {"Referer": f"{SITE}/about/"})
            visitor.get(f"{SHOP}/post-1/")
        with chromium(proxy) as tab:
            messages: list[str] = []
            tab.on("console", lambda message: messages.append(message.text))
            password = base64.b64encode(f"editor:{TOKEN}".encode()).decode()
            tab.set_extra_http_headers({"Authorization": f"Basic {password}"})
            editor = Editor(proxy, tab, heads)
            proxy.wait_until(lambda: f"{SHOP}/post-1/" in editor.report(), "the last finding")
            proxy.wait_until(lambda: len(editor.report("--not-found")) == len(MISSING), "the list")
            try:
                yield editor
            finally:
                editor.proxy.kill()
    # A refused form has the status 422, and a restart can cut off the browser's late icon request.
    expected = ("status of 422", "net::ERR_CONNECTION_")
    assert [text for text in messages if not any(it in text for it in expected)] == []


def test_add_change_delete_and_undo_a_row(editor: Editor) -> None:
    editor.open("/map")
    editor.add("/old", "/about/")
    expect(editor.tab.get_by_role("status")).to_contain_text("Added /old → /about/")
    editor.sees_for_good({"/old": "301 /about/"})

    editor.open("/map?q=old")
    expect(editor.row("/old").locator("[data-label=Hits]")).not_to_have_text("0")
    editor.tab.get_by_role("link", name="Change").click()
    editor.tab.get_by_label("To", exact=True).fill("/contact/")
    editor.tab.get_by_label("Status").select_option("302")
    editor.press("Save")
    editor.sees({"/old": "302 /contact/"})
    editor.press("Delete", editor.row("/old"))
    editor.sees_for_good({"/old": "404"})

    editor.open("/history")
    editor.press("Undo", editor.row("Deleted"))
    editor.sees_for_good({"/old": "302 /contact/"})


def test_a_refusal_or_a_warning_keeps_what_was_typed(editor: Editor) -> None:
    editor.open(f"/map?site={HOST}")
    editor.add("/about/", "/team/")
    expect(editor.tab.get_by_role("alert")).to_contain_text("redirect loop")
    expect(editor.tab.get_by_label("From", exact=True)).to_have_value("/about/")
    editor.tab.get_by_label("To", exact=True).fill('/<b>"new"')
    editor.tab.keyboard.press("Enter")
    expect(editor.tab.get_by_role("alert").locator("li")).to_have_count(2)
    editor.sees({"/about/": "200"})
    editor.press("Save anyway")
    editor.sees({"/about/": "301 /%3Cb%3E%22new%22"})
    expect(editor.tab.locator("b")).to_have_count(0)
    editor.press("Undo")
    editor.sees_for_good({"/about/": "200"})


def test_missing_urls_are_dealt_with_one_by_one(editor: Editor) -> None:
    editor.open("/not-found")
    editor.press("Redirect", editor.row("/recipes/sourdough/"))
    editor.press("Gone", editor.row("/jobs/"))
    editor.press("Ignore", editor.row("/.env"))
    expect(editor.tab.locator("tbody tr")).to_have_count(2)
    editor.sees_for_good({MISSING[0]: "301 /blog/sourdough/", "/jobs/": "410", "/.env": "404"})
    assert editor.report("--not-found") == sorted(SITE + path for path in MISSING[1:3])
    editor.open("/not-found?state=ignored")
    editor.press("Bring back")
    assert f"{SITE}/.env" in editor.report("--not-found")


def test_missing_urls_are_dealt_with_in_bulk(editor: Editor) -> None:
    editor.open("/not-found")
    editor.press("Take all suggestions")
    for path in MISSING[3:]:
        editor.row(path).get_by_role("checkbox").check()
    editor.tab.get_by_label("Redirect the selected URLs to").fill("/contact/")
    editor.press("Redirect there")
    expect(editor.tab.get_by_text("No URL to show")).to_be_visible()
    targets = [*SOUND[1:4], "/contact/", "/contact/"]
    editor.sees_for_good({path: f"301 {to}" for path, to in zip(MISSING, targets, strict=True)})

    editor.open("/map")
    for path in MISSING[3:]:
        editor.row(path).get_by_role("checkbox").check()
    editor.press("Delete them")
    editor.sees({"/jobs/": "404", "/.env": "404", MISSING[0]: "301 /blog/sourdough/"})


def test_import_with_a_preview_and_download(editor: Editor, tmp_path: Path) -> None:
    file = tmp_path / "from excel.csv"
    table = "Old\tNew\r\n/año\t/about/\r\n/team/\t/contact/\r\n/contact/\t/about/\r\n"
    file.write_bytes(table.encode("utf-16"))
    editor.upload(file)
    expect(editor.row("another target")).to_contain_text("/team/")
    expect(editor.row("hides a live page")).to_contain_text("/contact/")
    editor.sees({"/a%C3%B1o": "404"})
    editor.press("Import 2 rows")
    with editor.tab.expect_download() as download:
        editor.tab.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == f"{HOST}.csv"
    sources = [line.split(",")[0] for line in download.value.path().read_text().splitlines()]
    assert sources == ["from", "/team/", "/news/*", "/año", "/contact/"]
    editor.sees_for_good({"/a%C3%B1o": "301 /about/", "/team/": "301 /about/"})


def write_guesses(folder: Path) -> Path:
    file = folder / "matches.json"
    file.write_text("".join(json.dumps(guess) + "\n" for guess in GUESSES))
    return file


def test_a_migration_is_reviewed_guess_by_guess(editor: Editor, tmp_path: Path) -> None:
    editor.upload(write_guesses(tmp_path))
    editor.press("Take all sure ones (1)")
    editor.tab.get_by_role("group", name="/bread").get_by_label("/blog/focaccia/").check()
    editor.tab.get_by_role("group", name="/guestbook").get_by_label("It is gone").check()
    editor.tab.get_by_role("group", name="/write").get_by_label("Another URL").fill("/contact/")
    editor.press("Save these decisions")
    expect(editor.tab.locator("legend")).to_have_text(["/undecided"])
    editor.sees_for_good(
        {
            "/our-story": "301 /about/",
            "/bread": "301 /blog/focaccia/",
            "/guestbook": "410",
            "/write": "301 /contact/",
            "/undecided": "404",
            "/contact/": "200",
        }
    )


def test_a_learned_move_is_refused_and_then_kept_as_a_row(editor: Editor) -> None:
    editor.rename_a_page()
    editor.open("/map")
    editor.tab.get_by_role("link", name="Learned moves").click()
    editor.press("Refuse")
    editor.sees_for_good({"/buns/": "404"})
    editor.open("/history")
    editor.press("Undo")
    editor.sees({"/buns/": "301 /rolls/"})

    editor.open("/moves")
    editor.press("Keep as a row")
    expect(editor.row("/buns/")).to_contain_text("has a row")
    editor.proxy.edit(findings={"database": "off"}, redirect={"learn": False})
    editor.sees_for_good({"/buns/": "301 /rolls/"})


def test_an_incident_is_dismissed_on_its_own_site_and_brought_back(editor: Editor) -> None:
    everything, elsewhere = editor.report(), editor.report("--site", SHOP)
    editor.open("/")
    expect(editor.tab.locator(".sites tbody tr")).to_have_count(2)
    editor.tab.get_by_role("link", name=HOST, exact=True).click()
    incident = editor.tab.locator("article", has_text="pixel.gif")
    incident.get_by_text("Dismiss it").click()
    incident.get_by_label("Reason").fill("the <agency> knows")
    editor.press("Dismiss")
    expect(editor.tab.get_by_role("heading", level=1)).to_have_text("Nothing needs attention")
    editor.restart()
    assert editor.report() == elsewhere

    editor.open("/")
    expect(editor.tab.locator(".sites tr", has_text=HOST)).to_contain_text("sound")
    editor.open("/?state=ignored")
    expect(editor.tab.locator("article")).to_contain_text("the <agency> knows")
    editor.press("Bring back")
    assert editor.report() == everything


def test_explain_puts_a_path_on_the_chosen_site(editor: Editor) -> None:
    editor.open("/explain")
    editor.tab.get_by_label("Site of a path").select_option(SHOP)
    editor.tab.get_by_label("URL").fill("/team/")
    editor.press("Explain")
    expect(editor.tab.locator(".facts")).to_contain_text(f"{SHOP}/team/")


@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1280, "light")])
def test_every_screen_fits(editor: Editor, tmp_path: Path, width: int, scheme: str) -> None:
    def look(name: str) -> None:
        editor.tab.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        assert editor.tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), name

    editor.tab.set_viewport_size({"width": width, "height": 800})
    editor.tab.emulate_media(color_scheme="dark" if scheme == "dark" else "light")
    editor.open("/not-found")
    editor.press("Ignore", editor.row("/.env"))
    editor.row("/jobs/").get_by_role("checkbox").check()
    look("not-found")
    editor.open("/map")
    editor.add(f"/{'long-' * 30}", "/about/")
    look("map")
    editor.add("/contact/", "https://elsewhere.test/")
    look("warning")
    (tmp_path / "rows.csv").write_text("/a,/about/\n/team/,/contact/\n/contact/,/about/\n")
    editor.upload(tmp_path / "rows.csv")
    look("preview")
    editor.upload(write_guesses(tmp_path))
    look("review")
    editor.open("/")
    editor.tab.get_by_text("Dismiss it").first.click()
    look("sites")
    editor.rename_a_page()
    others = ("moves", "import", "history", "dismissed", "redirects", "findings")
    for name in (*others, "explain?url=/team/"):
        editor.open(f"/{name}")
        look(name.partition("?")[0])
    editor.open("/page?url=/post-1/")
    editor.press("Check again")
    look("page")
