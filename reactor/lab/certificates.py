"""A throw-away certificate authority for the lab's loopback listeners."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from reactor.lab.processes import LOOPBACK

_PEM = serialization.Encoding.PEM

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


class Authority:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        builder = self._builder("ca", self._key).add_extension(usage, critical=True)
        builder = builder.add_extension(x509.BasicConstraints(True, None), critical=True)
        self.certificate = self._write("ca", builder)

    def issue(
        self, name: str, *addresses: str, key: PrivateKey | None = None, host: str = "localhost"
    ) -> tuple[Path, Path]:
        """Return a certificate and its key, for a client or a server.

        A server may be called on loopback, at these addresses, or by the name `host`.
        """
        key = key or ec.generate_private_key(ec.SECP256R1())
        numeric = (ipaddress.ip_address(address) for address in sorted({LOOPBACK, *addresses}))
        hosts = [*map(x509.IPAddress, numeric), x509.DNSName(host)]
        builder = self._builder(name, key).add_extension(x509.SubjectAlternativeName(hosts), False)
        key_file = self._folder / f"{name}.key"
        plain = serialization.NoEncryption()
        key_file.write_bytes(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, plain))
        return self._write(name, builder), key_file

    def _builder(self, name: str, key: PrivateKey) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .issuer_name(x509.Name.from_rfc4514_string("CN=ca"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=30))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(signer, False)
        )

    def _write(self, name: str, builder: x509.CertificateBuilder) -> Path:
        path = self._folder / f"{name}.crt"
        path.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM))
        return path
