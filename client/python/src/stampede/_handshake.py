"""Tells a handshake that is rejected, and will be again, from one that an outage cut off.

gRPC gives its reason only as text. If the server just hung up, so does a proxy with no server
behind it, and the difference takes a look with Python's own TLS. That look sends no call or token.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
import ssl
from collections.abc import Awaitable
from urllib.parse import unquote

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519

from stampede._credentials import Tls

_USABLE_KEYS = "gRPC for Python takes only RSA, P-256 and P-384"
_CAUSES = {
    "certificate_verify_failed": "its certificate has expired, or is not from Tls.ca",
    "hostname verification": "its certificate is for another name (see Tls.server_name)",
    "is not in peer certificate": "its certificate is for another name (see Tls.server_name)",
    "wrong_version_number": "it does not speak TLS",
    "no_common_signature_algorithms": f"the key of Tls.cert is unusable, since {_USABLE_KEYS}",
}
_FAILED_HANDSHAKE = re.compile(
    r"(?i)last error: \w+: (ipv4|ipv6|unix):(\S+): "
    r".*(?:handshake|verification|certificate|socket closed|connection reset|broken pipe)"
)
_PROBE_SECONDS = 2.0
# HTTP/2's opening words and an empty SETTINGS frame, which a server answers with its own.
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"


def may_be_rejection(message: str) -> bool:
    """Whether gRPC's message is of a connection that was made, but never came to carry calls."""
    return _FAILED_HANDSHAKE.search(message) is not None


async def why_rejected(message: str, tls: Tls | None) -> str | None:
    """Returns the cause behind gRPC's message, in words about the server, or None for an outage."""
    for words, cause in _CAUSES.items():
        if words in message.lower():
            return cause
    if failure := _FAILED_HANDSHAKE.search(message):
        with contextlib.suppress(OSError, ValueError, UnsupportedAlgorithm, asyncio.TimeoutError):
            probe = _probe(failure[1], unquote(failure[2]), tls)
            return await asyncio.wait_for(probe, _PROBE_SECONDS)
    return None


async def _probe(scheme: str, address: str, tls: Tls | None) -> str | None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    certificate = await _greet(scheme, address, context)
    if tls is None:
        return "it needs TLS (see Tls)"
    if kind := _unusable_key(certificate):
        return f"its certificate's key is {kind}, and {_USABLE_KEYS}"
    if tls.cert is not None:
        context.load_cert_chain(tls.cert, tls.key, password="")
        try:
            await _greet(scheme, address, context)
        except (ConnectionResetError, BrokenPipeError, ssl.SSLError):
            return f"it does not trust the certificate in {tls.cert}"
    return None


async def _greet(scheme: str, address: str, context: ssl.SSLContext) -> x509.Certificate:
    """Returns the server's certificate once it has spoken. Raises OSError if it does not."""
    opening: Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]
    if scheme == "unix":
        opening = asyncio.open_unix_connection(address, ssl=context, server_hostname="")
    else:
        host, _, port = address.rpartition(":")
        opening = asyncio.open_connection(host.strip("[]"), int(port), ssl=context)
    reader, writer = await opening
    try:
        session = writer.get_extra_info("ssl_object")
        writer.write(_PREFACE)
        # In TLS 1.3 a client finishes its handshake before the server has judged its certificate.
        if not await reader.read(1):
            raise ConnectionResetError
        return x509.load_der_x509_certificate(session.getpeercert(binary_form=True))
    finally:
        writer.transport.abort()


def _unusable_key(certificate: x509.Certificate) -> str | None:
    key = certificate.public_key()
    if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP521R1):
        return "on P-521"
    if isinstance(key, ed25519.Ed25519PublicKey):
        return "Ed25519"
    if isinstance(key, ed448.Ed448PublicKey):
        return "Ed448"
    # cryptography has had this attribute since 43.
    algorithm = getattr(certificate, "public_key_algorithm_oid", None)
    return "RSA-PSS" if algorithm == x509.SignatureAlgorithmOID.RSASSA_PSS else None
