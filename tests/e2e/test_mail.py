"""Alerts by mail, to a real SMTP server."""

import email
import email.policy
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from pathlib import Path
from typing import Any

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult, Envelope, LoginPassword

from support import LOOPBACK, SITE
from support.canonry import Proxy, merged
from support.certificates import Authority
from support.nginx import StaticOrigin
from support.process import free_port, wait_until

USER, PASSWORD = "me@example.test", "p@ss/word"
PAGE = f'<title>t</title>Año roto<link rel="canonical" href="{SITE}/broken.html"><body>'


class Mailbox:
    def __init__(self) -> None:
        self.envelopes: list[Envelope] = []

    async def handle_DATA(self, _server: Any, _session: Any, envelope: Envelope) -> str:
        self.envelopes.append(envelope)
        return "250 OK"


def logs_in(_server: Any, _session: Any, _envelope: Any, _method: str, data: Any) -> AuthResult:
    return AuthResult(success=data == LoginPassword(USER.encode(), PASSWORD.encode()))


@contextmanager
def smtp_server(tls: ssl.SSLContext | None) -> Iterator[tuple[int, Mailbox]]:
    port, mailbox = free_port(), Mailbox()
    server = Controller(
        mailbox,
        hostname=LOOPBACK,
        port=port,
        ssl_context=tls,
        authenticator=logs_in,
        auth_required=True,
        auth_require_tls=False,
    )
    server.start()
    try:
        yield port, mailbox
    finally:
        server.stop()


@pytest.mark.filterwarnings("ignore:Requiring AUTH")
@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
def test_a_valid_mail_arrives(
    scheme: str, origin: StaticOrigin, authority: Authority, tmp_path: Path
) -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(authority.cert_file, authority.key_file)
    (origin.home / "broken.html").write_text(f'<meta charset="utf-8">{PAGE}')
    with smtp_server(tls if scheme == "smtps" else None) as (port, mailbox):
        url = f"{scheme}://me%40example.test:p%40ss%2Fword@{LOOPBACK}:{port}"
        alert = {"url": url, "to": ["owner@example.test"], "delay": "0s"}
        policy = merged(origin.policy, {"alert": [alert]})
        with Proxy(policy, tmp_path, {"SSL_CERT_FILE": str(authority.ca_file)}) as proxy:
            proxy.visitor().get(f"{SITE}/broken.html")
            [envelope] = wait_until(lambda: mailbox.envelopes, "a mail")
            assert "ss%2Fword" not in proxy.stderr.read_text()

    assert envelope.rcpt_tos == ["owner@example.test"]
    raw = envelope.original_content or b""
    mail: Message[Any, Any] = email.message_from_bytes(raw, policy=email.policy.strict)
    assert all(mail[name] for name in ("From", "To", "Date", "Subject", "Message-ID"))
    body = mail.get_payload(decode=True)
    assert isinstance(body, bytes)
    assert mail.get_content_charset() == "utf-8"
    assert "META-OUTSIDE-HEAD" in body.decode()
    assert "Año roto" in body.decode()
