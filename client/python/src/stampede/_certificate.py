"""Whether a server would take a caller's certificate."""

from __future__ import annotations

from datetime import datetime, timezone

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import SignatureAlgorithmOID

_CURVES = {"secp256r1", "secp384r1", "secp521r1"}
_BROKEN_SIGNATURES = {
    SignatureAlgorithmOID.RSA_WITH_MD5,
    SignatureAlgorithmOID.RSA_WITH_SHA1,
    SignatureAlgorithmOID.ECDSA_WITH_SHA1,
}


def is_presentable(pem: bytes) -> bool:
    """Whether the first is valid now, and all are strong enough. ValueError if one is malformed."""
    chain = x509.load_pem_x509_certificates(pem)
    leaf = chain[0]
    if not leaf.not_valid_before_utc <= datetime.now(timezone.utc) <= leaf.not_valid_after_utc:
        return False
    try:
        key = leaf.public_key()
        if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name not in _CURVES:
            return False
        return not any(map(_is_weak, chain))
    except UnsupportedAlgorithm:
        return False


def _is_weak(certificate: x509.Certificate) -> bool:
    key = certificate.public_key()
    if isinstance(key, rsa.RSAPublicKey) and key.key_size < 2048:
        return True
    # Nobody checks a root's own signature.
    is_root = certificate.issuer == certificate.subject
    return certificate.signature_algorithm_oid in _BROKEN_SIGNATURES and not is_root
