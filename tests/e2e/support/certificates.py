"""A throwaway certificate authority."""

import base64
import hashlib
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from . import ALIAS, HOST, LOOPBACK
from .canonry import ANY_PORT, Table
from .visitor import Visitor


def _name(text: str) -> x509.Name:
    return x509.Name.from_rfc4514_string(f"CN={text}")


class Authority:
    """Issues certificates for the site, its alias and the loopback address."""

    def __init__(self, home: Path) -> None:
        self.key = ec.generate_private_key(ec.SECP256R1())
        root = self._sign("Test root", self.key, x509.BasicConstraints(ca=True, path_length=0))
        self.ca_file = home / "root.pem"
        self.ca_file.write_bytes(root.public_bytes(Encoding.PEM))
        self.cert_file, self.key_file = home / "cert.pem", home / "key.pem"
        self.certificate = self.issue(self.cert_file, self.key_file)

    def _sign(
        self,
        subject: str,
        key: ec.EllipticCurvePrivateKey,
        extension: x509.ExtensionType,
        at: datetime | None = None,
    ) -> x509.Certificate:
        now = at or datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=_name("Test root"),
            subject_name=_name(subject),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(hours=1),
            not_valid_after=now + timedelta(days=90),
        )
        return builder.add_extension(extension, critical=False).sign(self.key, hashes.SHA256())

    def issue(
        self, cert_file: Path, key_file: Path, at: datetime | None = None
    ) -> x509.Certificate:
        """It is valid for 90 days from `at`, which is now by default."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.DNSName(HOST), x509.DNSName(ALIAS), x509.IPAddress(ip_address(LOOPBACK))]
        certificate = self._sign(HOST, key, x509.SubjectAlternativeName(names), at)
        cert_file.write_bytes(certificate.public_bytes(Encoding.PEM))
        key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        return certificate

    @property
    def tables(self) -> Table:
        """Makes canonry the front door: it ends TLS itself and trusts no proxy."""
        return {
            "server": {"listen_tls": [ANY_PORT], "trusted_proxies": []},
            "tls": {"cert": str(self.cert_file), "key": str(self.key_file)},
        }

    @property
    def pin(self) -> str:
        """The site's key, as Chromium names one to trust."""
        key = self.certificate.public_key()
        info = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        return base64.b64encode(hashlib.sha256(info).digest()).decode()


def served_certificate(visitor: Visitor, host: str = HOST) -> x509.Certificate | None:
    """What a new handshake shows, or None if it fails or cannot be verified."""
    try:
        with visitor.connect(f"https://{host}") as connection:
            assert isinstance(connection, ssl.SSLSocket)
            return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True) or b"")
    except (ssl.SSLError, ConnectionError):
        return None
