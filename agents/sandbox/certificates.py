"""Whom a sandbox trusts: the host's certificate authorities, and a throwaway one for its private registries."""

import re
import ssl
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from agents.sandbox.hosts import is_literal

CA_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"),
    *("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "npm_config_cafile"),
)
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def system_certificates() -> tuple[str, ...]:
    return _read(_SYSTEM_BUNDLES)


def host_certificates(environ: Mapping[str, str], files: Iterable[str]) -> tuple[str, ...]:
    """In PEM. Whatever else those files hold, such as a private key, is left behind."""
    return _read([*_SYSTEM_BUNDLES, *(environ.get(name, "") for name in CA_VARIABLES), *files])


@lru_cache(maxsize=4)
def verifying_context(certificates: tuple[str, ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for certificate in certificates:
        with suppress(ssl.SSLError):
            context.load_verify_locations(cadata=certificate)
    return context


def java_trust_store(certificates: Iterable[str]) -> bytes:
    entries = []
    with warnings.catch_warnings(action="ignore"):  # Some old roots break today's rules.
        for number, pem in enumerate(certificates):
            with suppress(ValueError):
                entries.append(pkcs12.PKCS12Certificate(x509.load_pem_x509_certificate(pem.encode()), b"%d" % number))
    return pkcs12.serialize_java_truststore(entries, NoEncryption())


class ThrowawayAuthority:
    """Signs one certificate, for these hosts, and forgets its key."""

    def __init__(self, hosts: Sequence[str]) -> None:
        own_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        own_name = _name(f"Shiftboss sandbox {x509.random_serial_number():x}")
        now = datetime.now(UTC)

        def draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
            return (
                x509.CertificateBuilder(own_name, subject, key.public_key(), x509.random_serial_number())
                .not_valid_before(now - timedelta(days=1))
                .not_valid_after(now + timedelta(days=30))
                .add_extension(x509.BasicConstraints(ca=key is own_key, path_length=None), critical=True)
                .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
                .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(own_key.public_key()), critical=False)
            )

        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
        names = [x509.IPAddress(ip_address(host)) if is_literal(host) else x509.DNSName(host) for host in hosts]
        own = draft(own_name, own_key).add_extension(signs_certificates, critical=True).sign(own_key, hashes.SHA256())
        server = (
            draft(_name("Shiftboss proxy"), server_key)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(own_key, hashes.SHA256())
        )
        self.certificate = own.public_bytes(Encoding.PEM).decode().strip()
        self.server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile(buffering=0) as chain:  # ssl reads a key only from a file.
            chain.write(server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
            chain.write(server.public_bytes(Encoding.PEM))
            self.server_context.load_cert_chain(chain.name)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _read(names: Iterable[str]) -> tuple[str, ...]:
    found: list[str] = []
    for name in filter(None, dict.fromkeys(names)):
        with suppress(OSError, RuntimeError):
            path = Path(name).expanduser()
            for file in filter(Path.is_file, sorted(path.iterdir()) if path.is_dir() else [path]):
                found += _CERTIFICATE.findall(file.read_text("ascii", "replace"))
    return tuple(dict.fromkeys(found))
