"""Shows canonry's peak memory while many clients stall on a large page, and then read it slowly."""

from __future__ import annotations

import argparse
import http.client
import random
import re
import socket
import ssl
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from itertools import product, zip_longest

from harness import measure, options
from harness.bench import Bench, new_bench
from harness.canonry import Canonry
from harness.codings import CODINGS
from harness.proxied import file_origin
from harness.servers import LOOPBACK, Setup
from harness.workloads import HOST, SITE, Failure, Workload

PAGE_BYTES = 1_500_000
LIMIT_KB = 500_000
PIECE = 256_000
MODES = ("off", "verify", "inject", "repair")


def large_page() -> bytes:
    """It compresses only to about half, so that no coding fits into the sockets' buffers."""
    rng = random.Random(1)
    text = "".join(f"<p>{rng.randbytes(498).hex()}\n" for _ in range(PAGE_BYTES // 1000))
    return f"<!doctype html><html><head><title>Large</title></head><body>{text}".encode()


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def http2_request(path: str, coding: str) -> bytes:
    """Opens the windows wide, so that the socket's buffers fill as well as HTTP/2's."""
    fields = {":method": "GET", ":scheme": "https", ":authority": HOST, ":path": path}
    pairs = (fields | {"accept": "text/html", "accept-encoding": coding}).items()
    block = "".join(f"\0{chr(len(name))}{name}{chr(len(value))}{value}" for name, value in pairs)
    window = (1 << 24).to_bytes(4)
    start = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"\0\4" + window)
    return start + frame(8, 0, 0, window) + frame(1, 5, 1, block.encode())


def read_body(client: socket.socket, http2: bool) -> Iterator[bytes]:
    """Yields `PIECE` bytes at a time."""
    if not http2:
        response = http.client.HTTPResponse(client)
        response.begin()
        yield from iter(partial(response.read, PIECE), b"")
        return
    data = b""
    with client.makefile("rb") as reader:
        while header := reader.read(9):
            payload = reader.read(int.from_bytes(header[:3]))
            if header[3] == 0:
                data += payload
                if len(data) > PIECE:
                    yield data[:PIECE]
                    data = data[PIECE:]
                if header[4] & 1:
                    yield data
                    return
    raise Failure("an HTTP/2 response did not end")


def read_in_step(clients: list[socket.socket], http2: bool) -> list[tuple[bytes, ...]]:
    """Each client's body. They take turns, so that all responses are halfway at the same time."""
    distinct: dict[bytes, bytes] = {}
    for client in clients:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, PIECE // 4)
    turns = zip_longest(*(read_body(client, http2) for client in clients), fillvalue=b"")
    rounds = [[distinct.setdefault(piece, piece) for piece in pieces] for pieces in turns]
    return list(zip(*rounds, strict=True))


def stall(setup: Setup, coding: str, tls: ssl.SSLContext, http2: bool) -> socket.socket:
    """Sends a request over a line with Ethernet's packets and a small window, and reads nothing."""
    client = socket.socket()
    client.settimeout(60)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1460)
    client.connect((LOOPBACK, setup.listen_port))
    if setup.workload.tls:
        client = tls.wrap_socket(client, server_hostname=HOST)
    fields = {**setup.workload.headers, "Accept-Encoding": coding}
    lines = [f"GET {setup.workload.path} HTTP/1.1", *map(": ".join, fields.items()), "", ""]
    path = setup.workload.path
    client.sendall(http2_request(path, coding) if http2 else "\r\n".join(lines).encode())
    return client


def run(bench: Bench, workload: Workload, mode: str, page: bytes, http2: bool) -> tuple[int, int]:
    """The peak in KB, and how many pages were edited. Every body must be whole."""
    coding = workload.name
    edited = page.replace(b"</head>", f"{SITE}{workload.path}</head>".encode())

    @cache
    def is_edited(pieces: tuple[bytes, ...]) -> bool:
        text = CODINGS[coding].decode(b"".join(pieces))
        text = re.sub(rb'<link rel="canonical" href="(.*?)">', rb"\1", text, count=1)
        if text not in (page, edited):
            raise Failure(f"{len(text)} wrong bytes: {text[:200]!r}")
        return text == edited

    tls = ssl.create_default_context(cafile=bench.cert)
    tls.set_alpn_protocols(["h2" if http2 else "http/1.1"])
    with (
        file_origin(bench, bench.root, workload, coding) as port,
        bench.proxy(workload, Canonry(mode=mode), port) as (setup, pid),
        ExitStack() as stack,
    ):
        count = workload.connections
        clients = [stack.enter_context(stall(setup, coding, tls, http2)) for _ in range(count)]
        measure.wait_until_idle(pid)
        edits = sum(map(is_edited, read_in_step(clients, http2)))
        return measure.memory_kb(pid, "VmHWM"), edits


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/loadtest/run stalls", description=__doc__)
    options.add_names(parser, "--modes", MODES)
    options.add_names(parser, "--codings", CODINGS)
    parser.add_argument("--clients", type=options.positive, default=2000, metavar="N")
    parser.add_argument("--tls", action="store_true", help="clients use TLS")
    parser.add_argument("--http2", action="store_true", help="clients use HTTP/2")
    given = parser.parse_args()

    highest, page = 0, large_page()
    with new_bench() as bench:
        print(f"{'mode':<8}{'coding':<10}{'peak MB':>8}{'edited':>8}")
        for mode, coding in product(given.modes, given.codings):
            (bench.root / "page.htm").write_bytes(CODINGS[coding].encode(page))
            workload = Workload(coding, "/page.htm", tls=given.tls, connections=given.clients)
            peak, edited = run(bench, workload, mode, page, given.http2)
            print(f"{mode:<8}{coding:<10}{peak * 1024 / 1e6:>8.0f}{edited:>8}", flush=True)
            highest = max(highest, peak)
    if highest > LIMIT_KB:
        sys.exit("a peak was above 512 MB")
    return 0


if __name__ == "__main__":
    sys.exit(main())
