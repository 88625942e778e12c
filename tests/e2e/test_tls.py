"""Real clients load WordPress over TLS and HTTP/2, with nothing in front of canonry."""

from pathlib import Path

import pytest

from support import ALIAS, HOST, LOOPBACK, SITE
from support.browser import chromium
from support.canonry import Proxy, Serve
from support.certificates import Authority, served_certificate
from support.load import Load, h2load
from support.nginx import StaticOrigin
from support.process import output_of
from support.wordpress import Lab


@pytest.fixture
def proxy(serve: Serve, lab: Lab, authority: Authority) -> Proxy:
    return serve(lab.policy, **authority.tables)


@pytest.mark.parametrize(
    ("flags", "version"),
    [(["--http2"], "2"), (["--http1.1"], "1.1"), (["--http2", "--tls-max", "1.2"], "2")],
)
def test_curl_logs_in(
    proxy: Proxy, lab: Lab, authority: Authority, tmp_path: Path, flags: list[str], version: str
) -> None:
    page, jar = tmp_path / "page.html", tmp_path / "cookies"

    def curl(*arguments: str) -> str:
        return output_of(
            *("curl", "-qsSL", "--noproxy", "*", "--cacert", str(authority.ca_file), *flags),
            *("--connect-to", f":443:{LOOPBACK}:{proxy.ports['https']}"),
            *("--connect-to", f":80:{LOOPBACK}:{proxy.ports['http']}"),
            *(f"-b{jar}", f"-c{jar}", f"-o{page}"),
            *("--write-out", "%{http_version} %{http_code} %{num_redirects} %{url_effective}"),
            *arguments,
        )

    login = f"{SITE}/wp-login.php"
    assert curl(f"https://{ALIAS}/hello-world") == f"{version} 200 1 {SITE}/hello-world/"
    assert curl(f"http://{ALIAS}/wp-login.php") == f"{version} 200 1 {login}"
    form = f"log=admin&pwd={lab.password}&testcookie=1"
    assert curl("--data", form, login) == f"{version} 200 1 {SITE}/wp-admin/"
    assert "<title>Dashboard" in page.read_text()


def test_h2load_loads_public_and_admin_pages(proxy: Proxy, lab: Lab, authority: Authority) -> None:
    editor = proxy.visitor(authority.ca_file)
    lab.log_in(editor)
    # One field per cookie, as browsers send them over HTTP/2.
    cookies = [f"--header=cookie: {cookie.name}={cookie.value}" for cookie in editor.cookies]
    public = [f"{SITE}/", f"{SITE}/hello-world/", f"{SITE}/wp-includes/js/wp-embed.js"]
    assert h2load(proxy, "-n60", "-c2", "-m4", *public) == {"2xx": 60}
    assert h2load(proxy, "-n8", "-m2", f"{SITE}/wp-admin/edit.php") == {"3xx": 8}
    assert h2load(proxy, "-n8", "-m2", *cookies, f"{SITE}/wp-admin/edit.php") == {"2xx": 8}


def test_chromium_logs_in(proxy: Proxy, lab: Lab, authority: Authority) -> None:
    failed: list[str] = []
    with chromium(proxy, authority) as tab:
        tab.on("response", lambda got: failed.append(got.url) if got.status >= 500 else None)
        tab.goto(f"http://{ALIAS}/wp-admin/edit.php")
        # The form moves the focus by itself, once, and would misdirect the typing.
        tab.wait_for_selector("#user_login:focus")
        tab.fill("#user_login", "admin")
        tab.fill("#user_pass", lab.password)
        tab.click("#wp-submit")
        tab.wait_for_url(f"{SITE}/wp-admin/edit.php")
        assert tab.inner_text("h1") == "Posts"
        protocols = tab.evaluate(
            """host => performance.getEntries()
                .filter(entry => entry.name.includes(host) && entry.transferSize > 0)
                .map(entry => entry.nextHopProtocol)""",
            HOST,
        )
    assert len(protocols) > 2
    assert set(protocols) == {"h2"}
    assert failed == []


def test_replaced_pem_files_are_served_without_a_signal(
    serve: Serve, origin: StaticOrigin, authority: Authority, tmp_path: Path
) -> None:
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    first = authority.issue(cert, key)
    proxy = serve(origin.policy | authority.tables, tls={"cert": str(cert), "key": str(key)})
    visitor = proxy.visitor(authority.ca_file)
    assert served_certificate(visitor) == first
    with Load(lambda: proxy.visitor(authority.ca_file)) as load:
        second = authority.issue(cert, key)
        proxy.wait_until(lambda: served_certificate(visitor) == second, "the new certificate")
        load.let_pass(100)
    assert not load.failures
