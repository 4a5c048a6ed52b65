"""A root and an intermediate, which certify keys."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def issue(subject, public_key, issuer, issuer_key, days=30):
    now = datetime.datetime.now(datetime.timezone.utc)
    return (
        x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={issuer}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
            public_key=public_key,
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(days=10),
            not_valid_after=now + datetime.timedelta(days=days),
        )
        .add_extension(x509.BasicConstraints(subject != "leaf", None), critical=True)
        .sign(issuer_key, hashes.SHA256())
    )


_root_key, _middle_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
ROOT = issue("root", _root_key.public_key(), "root", _root_key)
MIDDLE = issue("middle", _middle_key.public_key(), "root", _root_key)


def leaf_of(key, days=30):
    return issue("leaf", key.public_key(), "middle", _middle_key, days)


def pem(*certificates):
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates)


def der(certificate):
    return certificate.public_bytes(serialization.Encoding.DER)
