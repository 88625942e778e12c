"""Too many clients, and too few file descriptors."""

import socket
import time
from contextlib import ExitStack
from pathlib import Path

from support import HOST, LOOPBACK, SITE
from support.canonry import Proxy, Serve
from support.certificates import Authority
from support.load import Load, home_page
from support.nginx import StaticOrigin
from support.process import PATIENCE

STALLED = 5000
FILE_LIMIT = 128


def test_a_request_is_served_among_stalled_clients(
    serve: Serve, origin: StaticOrigin, authority: Authority
) -> None:
    patient = {"header_timeout": "2m", "handshake_timeout": "2m"}
    proxy = serve(origin.policy, limits=patient, **authority.tables)
    stalls = [
        ("http", b""),
        ("http", f"GET / HTTP/1.1\r\nHost: {HOST}\r\nUser-Ag".encode()),
        ("https", b""),
        ("https", b"\x16\x03\x01\x02\x00\x01"),  # the start of a TLS ClientHello
    ]
    before = proxy.open_files()
    with ExitStack() as clients:
        for number in range(STALLED):
            listener, sent = stalls[number % len(stalls)]
            client = socket.create_connection((LOOPBACK, proxy.ports[listener]), PATIENCE)
            clients.enter_context(client).sendall(sent)
        proxy.wait_until(lambda: proxy.open_files() >= before + STALLED, "all to be accepted")
        with proxy.visitor(authority.ca_file) as visitor:
            assert home_page(visitor) == 200
            assert visitor.get(f"http://{HOST}/").location == f"{SITE}/"
        assert proxy.metric("canonry_connections") >= STALLED
    proxy.wait_until(lambda: proxy.open_files() < before + 20, "their sockets to be closed")


def test_running_out_of_descriptors_only_delays_new_clients(
    origin: StaticOrigin, tmp_path: Path
) -> None:
    wrapper = ["prlimit", f"--nofile={FILE_LIMIT}"]
    with Proxy(origin.policy, tmp_path, wrapper=wrapper) as proxy, ExitStack() as clients:
        earlier = proxy.visitor()
        assert earlier.get(f"http://{HOST}/").status == 301
        address = (LOOPBACK, proxy.ports["http"])
        for _ in range(2 * FILE_LIMIT):
            clients.enter_context(socket.create_connection(address, PATIENCE))
        proxy.wait_until(lambda: "open files" in str(proxy.complaints()), "a warning")

        # A loop that spins would use up this whole second, and fill the log.
        before = proxy.cpu_seconds()
        time.sleep(1)
        assert proxy.cpu_seconds() - before < 0.25
        assert len(proxy.complaints()) < 20
        assert earlier.get(f"http://{HOST}/").status == 301

        clients.close()
        proxy.wait_until(lambda: home_page(proxy.visitor()) == 200, "recovery")
        with Load(proxy.visitor) as load:
            load.let_pass(200)
        assert not load.failures
