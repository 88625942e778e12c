"""Automatic certificates from Pebble."""

import stat
from collections.abc import Iterator
from pathlib import Path

import pytest
from cryptography import x509

from support import ALIAS, HOST, SITE
from support.canonry import ANY_PORT, Proxy, Serve
from support.certificates import Authority, served_certificate
from support.load import Load
from support.nginx import StaticOrigin
from support.pebble import Pebble
from support.wordpress import Lab

NINETY_DAYS = 90 * 24 * 3600


@pytest.fixture
def pebble(
    request: pytest.FixtureRequest, tmp_path: Path, authority: Authority
) -> Iterator[Pebble]:
    with Pebble(tmp_path, authority, getattr(request, "param", NINETY_DAYS)) as running:
        running.start()
        yield running


def issued(proxy: Proxy, pebble: Pebble, host: str = HOST) -> x509.Certificate:
    visitor = proxy.visitor(pebble.root_file)
    return proxy.wait_until(lambda: served_certificate(visitor, host), f"a certificate for {host}")


def test_site_and_alias_get_validated_certificates(serve: Serve, lab: Lab, pebble: Pebble) -> None:
    proxy = serve(lab.policy, site={"aliases": [ALIAS, "*.old.test"]}, **pebble.tables)
    for host in (HOST, ALIAS):
        expiry = issued(proxy, pebble, host).not_valid_after_utc.timestamp()
        gauge = f'canonry_certificate_expiry_timestamp_seconds{{name="{host}"}}'
        assert proxy.metric(gauge) == expiry
        challenge = f"http://{host}:{pebble.http_port}/.well-known/acme-challenge/"
        assert f"Attempting to validate w/ HTTP: {challenge}" in pebble.log()
    assert "old.test" not in pebble.log()

    visitor = proxy.visitor(pebble.root_file)
    way = visitor.follow(f"https://{ALIAS}/hello-world")
    assert [(step.status, step.url) for step in way[1:]] == [(200, f"{SITE}/hello-world/")]
    someone_elses = visitor.get(f"http://{ALIAS}/.well-known/acme-challenge/Tok-EN_123")
    assert someone_elses.text == "token\n"

    stored = list(pebble.storage.glob("*/*"))
    assert {f"{HOST}.pem", f"{ALIAS}.pem"} <= {file.name for file in stored}
    assert {stat.S_IMODE(file.stat().st_mode) for file in stored} == {0o600}


def test_a_restart_reuses_the_certificate(
    serve: Serve, origin: StaticOrigin, pebble: Pebble
) -> None:
    first = serve(origin.policy, **pebble.tables)
    certificates = [issued(first, pebble, host) for host in (HOST, ALIAS)]
    assert first.stop() == 0

    second = serve(origin.policy, **pebble.tables)
    visitor = second.visitor(pebble.root_file)
    assert [served_certificate(visitor, host) for host in (HOST, ALIAS)] == certificates
    # A name added later is ordered by itself.
    second.edit(site={"aliases": [ALIAS, "new.test"]})
    second.reload()
    issued(second, pebble, "new.test")
    assert pebble.log().count("Issued certificate") == 3


@pytest.mark.parametrize("pebble", [24], indirect=True)
def test_renewal_under_load_loses_no_request(
    serve: Serve, origin: StaticOrigin, pebble: Pebble
) -> None:
    proxy = serve(origin.policy, **pebble.tables)
    first = issued(proxy, pebble)
    with Load(lambda: proxy.visitor(pebble.root_file)) as load:
        proxy.wait_until(lambda: issued(proxy, pebble) != first, "a renewal")
        load.let_pass(200)
    assert not load.failures
    assert issued(proxy, pebble).not_valid_after_utc > first.not_valid_after_utc


@pytest.mark.parametrize("pebble", [15], indirect=True)
def test_a_failed_renewal_keeps_the_working_certificate(
    serve: Serve, origin: StaticOrigin, pebble: Pebble
) -> None:
    proxy = serve(origin.policy, site={"aliases": []}, **pebble.tables)
    first = issued(proxy, pebble)
    before = len(proxy.complaints())
    pebble.process.kill()
    proxy.wait_until(lambda: proxy.complaints()[before:], "the failure to be logged")
    assert served_certificate(proxy.visitor(pebble.root_file)) == first


def test_an_unreachable_challenge_is_logged_and_backed_off(
    serve: Serve, origin: StaticOrigin, pebble: Pebble
) -> None:
    tables = pebble.tables
    tables["server"]["listen"] = [ANY_PORT]
    proxy = serve(origin.policy, site={"aliases": []}, **tables)
    [complaint] = proxy.wait_until(proxy.complaints, "the failure to be logged")
    assert HOST in str(complaint)
    with Load(proxy.visitor, lambda visitor: visitor.get(f"http://{HOST}/").status) as load:
        assert load.let_pass(1000) == {301}
    assert pebble.log().count("Added order") == 1
    assert served_certificate(proxy.visitor(pebble.root_file)) is None
