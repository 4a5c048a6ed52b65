"""Reads a key's PSS parameters (RFC 4055), which `cryptography` drops."""

from __future__ import annotations

from dataclasses import dataclass

_PSS_OID = bytes.fromhex("2a864886f70d01010a")
_HASHES_BY_OID = {
    bytes.fromhex("2b0e03021a"): "sha1",
    bytes.fromhex("608648016503040204"): "sha224",
    bytes.fromhex("608648016503040201"): "sha256",
    bytes.fromhex("608648016503040202"): "sha384",
    bytes.fromhex("608648016503040203"): "sha512",
}
_INTEGER, _OID, _SEQUENCE = 0x02, 0x06, 0x30
_HASH, _MASK, _SALT_LENGTH = 0xA0, 0xA1, 0xA2


@dataclass(frozen=True)
class PssLimits:
    """What a version's signatures must be. The defaults allow any."""

    pss_only: bool = False
    hash: str | None = None
    mgf1_hash: str | None = None
    min_salt_length: int = 0


def pss_limits(der: bytes) -> PssLimits:
    """`der` is a SubjectPublicKeyInfo as the server writes it."""
    algorithm = _fields(der, _SEQUENCE, _SEQUENCE)
    if algorithm[_OID] != _PSS_OID:
        return PssLimits()
    if _SEQUENCE not in algorithm:
        return PssLimits(pss_only=True)
    given = _fields(algorithm[_SEQUENCE])
    hash, mgf1_hash, salt_length = "sha1", "sha1", 20  # DER leaves these defaults out.
    if _HASH in given:
        hash = _HASHES_BY_OID[_fields(given[_HASH], _SEQUENCE)[_OID]]
    if _MASK in given:
        mgf1_hash = _HASHES_BY_OID[_fields(given[_MASK], _SEQUENCE, _SEQUENCE)[_OID]]
    if _SALT_LENGTH in given:
        salt_length = int.from_bytes(_fields(given[_SALT_LENGTH])[_INTEGER], "big")
    return PssLimits(True, hash, mgf1_hash, salt_length)


def _fields(der: bytes, *path: int) -> dict[int, bytes]:
    """Returns the contents of each element by its tag, after descending through `path`."""
    fields = {}
    while der:
        tag, size, start = der[0], der[1], 2
        if size > 0x7F:
            start += size & 0x7F
            size = int.from_bytes(der[2:start], "big")
        fields[tag], der = der[start : start + size], der[start + size :]
    return _fields(fields[path[0]], *path[1:]) if path else fields
