"""Repair mode before a real WordPress, judged by real Chromium."""

from uuid import uuid4

import pytest

from support import SITE
from support.browser import chromium
from support.canonry import Serve
from support.certificates import Authority
from support.wordpress import Lab

LABS = ["6.1", "6.8"]
REPAIR = {"mode": "repair"}
STRANDED = [
    "/lab-img-in-head/",
    "/lab-div-in-head/",
    "/lab-stray-text/",
    "/lab-php-warning/",
    "/lab-double-bom/",
]
MISSING = ["/lab-no-canonical/", "/", "/page/2/", "/category/news/"]
MISSPELT = ["/lab-same-canonical-twice/", "/lab-relative-canonical/", "/lab-http-canonical/"]
READ_TAGS = """() => [...document.querySelectorAll('link[rel=canonical], title:not(svg *)')]
    .map(tag => [tag.parentNode.localName, tag.getAttribute('href') ?? 'title']).sort()"""


def test_chromium_finds_one_canonical_in_the_head(
    serve: Serve, lab: Lab, authority: Authority
) -> None:
    proxy = serve(lab.policy, html=REPAIR, **authority.tables)
    with chromium(proxy, authority) as tab:
        for path in STRANDED + MISSING + MISSPELT:
            response = tab.goto(SITE + path, wait_until="domcontentloaded")
            assert response is not None
            assert response.headers["content-encoding"] == "gzip"
            assert tab.evaluate(READ_TAGS) == [["head", SITE + path], ["head", "title"]]
    for path in STRANDED:
        assert proxy.wait_for_finding(SITE + path, "META-OUTSIDE-HEAD")["repaired"]
    assert proxy.metric("canonry_repairs_total") >= len(STRANDED + MISSING + MISSPELT)


def test_without_repair_chromium_finds_those_tags_in_the_body(
    serve: Serve, lab: Lab, authority: Authority
) -> None:
    with chromium(serve(lab.policy, **authority.tables), authority) as tab:
        for path in STRANDED:
            tab.goto(SITE + path, wait_until="domcontentloaded")
            assert ["body", SITE + path] in tab.evaluate(READ_TAGS)


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_pages_that_need_no_edit_come_through_byte_for_byte(
    serve: Serve, lab: Lab, coding: str
) -> None:
    visitor, headers = serve(lab.policy, html=REPAIR).visitor(), {"Accept-Encoding": coding}
    sound = ["/lab-syndicated/", "/lab-two-canonicals/", "/lab-clean/", "/lab-big-head/"]
    not_to_endorse = ["/?s=post", "/category/NEWS/", "/?junk=1", "/nope/", "/wp-login.php"]
    for path in sound + not_to_endorse:
        direct = lab.visitor().get(SITE + path, headers)
        assert visitor.get(SITE + path, headers).body == direct.body, path


def test_admin_pages_come_through_byte_for_byte(serve: Serve, lab: Lab) -> None:
    """No two renderings are sure to be equal, so each is compared with WordPress's own copy."""
    editor = serve(lab.policy, html=REPAIR).visitor()
    lab.log_in(editor)
    for page in ("edit.php", "edit.php?post_type=page", "tools.php", "options-reading.php"):
        name = uuid4().hex
        answer = editor.get(f"{SITE}/wp-admin/{page}", {"X-Lab-Copy": name})
        assert (answer.status, answer.body) == (200, (lab.content / name).read_bytes()), page
