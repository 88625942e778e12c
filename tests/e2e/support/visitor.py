"""An HTTP/1.1 client that keeps cookies and sends URLs exactly as written."""

import http.client
import socket
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from http.cookiejar import CookieJar
from pathlib import Path
from typing import Self
from urllib.parse import urlencode, urljoin, urlsplit
from urllib.request import Request

from . import LOOPBACK
from .process import PATIENCE

Headers = Mapping[str, str]
MAX_HOPS = 8


@dataclass(frozen=True)
class Answer:
    url: str
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def location(self) -> str | None:
        return self.headers["Location"]


class Visitor:
    """Reaches every host at the given loopback ports, and never retries."""

    def __init__(self, port: int, tls_port: int | None = None, ca_file: Path | None = None) -> None:
        self.port, self.tls_port = port, tls_port
        self.tls = ssl.create_default_context(cafile=ca_file) if ca_file else None
        self.cookies = CookieJar()
        self.connections: dict[tuple[str, str], http.client.HTTPConnection] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self.connections:
            self.connections.popitem()[1].close()

    def connect(self, url: str) -> socket.socket:
        parts = urlsplit(url)
        if parts.scheme == "http" or self.tls_port is None:
            return socket.create_connection((LOOPBACK, self.port), PATIENCE)
        assert self.tls, "a TLS listener needs ca_file"
        plain = socket.create_connection((LOOPBACK, self.tls_port), PATIENCE)
        return self.tls.wrap_socket(plain, server_hostname=parts.hostname)

    def open(
        self,
        method: str,
        url: str,
        body: bytes | Iterable[bytes] | None = None,
        headers: Headers | None = None,
    ) -> http.client.HTTPResponse:
        """Sends a request and leaves the response's body unread."""
        scheme, host, *_ = urlsplit(url)
        connection = self.connections.get((scheme, host))
        if connection is None or connection.sock is None:
            connection = self.connections[scheme, host] = http.client.HTTPConnection(LOOPBACK)
            connection.auto_open = 0
            connection.sock = self.connect(url)
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        request = Request(url)
        self.cookies.add_cookie_header(request)
        fields = {"Host": host, **dict(request.header_items())}
        if scheme == "https" and self.tls_port is None:
            fields["X-Forwarded-Proto"] = "https"
        target = url.removeprefix(f"{scheme}://{host}").partition("#")[0]
        connection.request(method, target, body, {**fields, **(headers or {})})
        response = connection.getresponse()
        self.cookies.extract_cookies(response, request)
        return response

    def request(
        self, method: str, url: str, body: bytes | None = None, headers: Headers | None = None
    ) -> Answer:
        response = self.open(method, url, body, headers)
        return Answer(url, response.status, response.headers, response.read())

    def get(self, url: str, headers: Headers | None = None) -> Answer:
        return self.request("GET", url, None, headers)

    def submit(self, url: str, form: Mapping[str, str]) -> Answer:
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.request("POST", url, urlencode(form).encode(), kind)

    def follow(self, url: str) -> list[Answer]:
        """Each answer on the way. The last is still a redirect only if there is a loop."""
        answers = [self.get(url)]
        while (location := answers[-1].location) and len(answers) <= MAX_HOPS:
            absolute = "://" in location.partition("?")[0]
            answers.append(self.get(location if absolute else urljoin(answers[-1].url, location)))
        return answers
