"""Throw-away certificates."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from servers import write_key


def draft(subject, issuer, public_key, days_ahead=0):
    now = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(days_ahead)
    return (
        x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={issuer}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
            public_key=public_key,
            serial_number=x509.random_serial_number(),
        )
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=1))
    )


def issue(folder, name, hosts=(), root_key=None, key=None, days_ahead=0):
    """Writes NAME.crt and NAME.key, and returns the key. Without `root_key`, it is a root."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    builder = draft(name, "root" if root_key else name, key.public_key(), days_ahead)
    builder = builder.add_extension(x509.BasicConstraints(not root_key, None), critical=True)
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(hosts), critical=False)
    certificate = builder.sign(root_key or key, hashes.SHA256())
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    write_key(folder / f"{name}.key", key)
    return key
