"""Public keys, and their cache."""

from __future__ import annotations

import functools
import time
from dataclasses import dataclass, field
from typing import cast

from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import load_der_public_key

from stampede._errors import FailedPreconditionError, NotFoundError
from stampede._pss import PssLimits, pss_limits
from stampede._wire import HASHES, PADDINGS
from stampede.v1 import signer_pb2 as pb

_MAX_CACHED_KEYS = 4096
# The least time between a key's rechecks, and the longest that one takes.
RECHECK_SECONDS = 1.0


@dataclass(frozen=True)
class KeyVersion:
    version: int
    enabled: bool
    bits: int
    kid: str
    der: bytes = field(repr=False)  # A SubjectPublicKeyInfo.
    jwk: str = field(repr=False)  # JSON.
    # Its own and then the issuers', in DER.
    certificates: tuple[bytes, ...] = field(default=(), repr=False)
    # If set, its own file leaves it only these of the key's paddings and hashes.
    only_padding: str | None = None
    only_hash: str | None = None
    retired: bool = False  # It no longer signs, but verifies while it is enabled.

    @property
    def public_key(self) -> RSAPublicKey:
        return _load_public_key(self.der)

    @property
    def mgf1_hash(self) -> str | None:
        """The mask hash that the key's PSS parameters impose, if it has any."""
        return self._pss_limits.mgf1_hash

    @functools.cached_property
    def _pss_limits(self) -> PssLimits:
        return pss_limits(self.der)


# Kept apart from KeyVersion, which a key of cryptography's would keep from being pickled.
@functools.lru_cache(maxsize=_MAX_CACHED_KEYS)
def _load_public_key(der: bytes) -> RSAPublicKey:
    return cast(RSAPublicKey, load_der_public_key(der))


@dataclass(frozen=True)
class Key:
    name: str
    purpose: str  # sign, decrypt or blind_sign.
    primary_version: int
    versions: tuple[KeyVersion, ...]
    paddings: tuple[str, ...]
    hashes: tuple[str, ...]

    def version(self, number: int = 0) -> KeyVersion:
        """Returns that version, by default the primary."""
        for version in self.versions:
            if version.version == (number or self.primary_version):
                return version
        if not number:
            raise FailedPreconditionError(f"key {self.name} is suspended", "VERSION_DISABLED")
        raise NotFoundError(f"key {self.name} has no version {number}", "VERSION_NOT_FOUND")


@dataclass(frozen=True)
class KeyQuery:
    name: str
    version: int  # One that the key must have, or 0.
    stale: Key | None  # A cached answer that will not do.
    failed_kid: str  # A primary that one replica has refused, and that another may still name.

    def is_outdated(self, key: Key) -> bool:
        return any(
            each.kid == self.failed_kid and each.version == key.primary_version
            for each in key.versions
        )


def check_mask(name: str, version: KeyVersion, wanted: str) -> None:
    """The server would mask with the key's own hash. It refuses other conflicts by itself."""
    if version.mgf1_hash not in (None, wanted):
        raise FailedPreconditionError(
            f"version {version.version} of key {name} has {version.mgf1_hash} as its mask hash "
            f"(MGF1), so its signature would not verify with {wanted}",
            "PSS_RESTRICTED",
        )


def parse_key(reply: bytes) -> Key:
    return key_from(pb.GetKeyResponse.FromString(reply).key)


def key_from(key: pb.Key) -> Key:
    return Key(
        name=key.name,
        purpose=pb.Purpose.Name(key.purpose).removeprefix("PURPOSE_").lower(),
        primary_version=key.primary_version,
        versions=tuple(
            KeyVersion(
                version=each.version,
                enabled=each.state == pb.KEY_STATE_ENABLED,
                bits=each.modulus_bits,
                kid=each.kid,
                der=each.public_key,
                jwk=each.jwk,
                certificates=tuple(each.certificates),
                only_padding={v: name for name, v in PADDINGS.items()}.get(each.only_padding),
                only_hash={v: name for name, v in HASHES.items()}.get(each.only_hash),
                retired=each.retired,
            )
            for each in key.versions
        ),
        paddings=tuple(name for name, value in PADDINGS.items() if value in key.paddings),
        hashes=tuple(name for name, value in HASHES.items() if value in key.hashes),
    )


@dataclass
class _Entry:
    key: Key
    expiry: float
    asked: float  # When the latest fetch or recheck ended, even if it failed.


class KeyCache:
    """Has no lock, so a forked child can keep it. Only the runtime's thread may change it."""

    def __init__(self, lifetime: float) -> None:
        self._lifetime = lifetime
        self._entries: dict[str, _Entry] = {}

    def get(self, name: str, version: int) -> Key | None:
        """Returns the key if it is fresh and has `version`, where that is not 0."""
        entry = self._entries.get(name)
        if entry is None or entry.expiry <= time.monotonic():
            return None
        key = entry.key
        return key if not version or any(v.version == version for v in key.versions) else None

    def put(self, key: Key) -> None:
        if key.name not in self._entries and len(self._entries) >= _MAX_CACHED_KEYS:
            del self._entries[next(iter(self._entries))]
        now = time.monotonic()
        self._entries[key.name] = _Entry(key, now + self._lifetime, now)

    def is_recheck_due(self, name: str) -> bool:
        entry = self._entries.get(name)
        return entry is not None and time.monotonic() - entry.asked > RECHECK_SECONDS

    def note_recheck(self, name: str) -> None:
        if entry := self._entries.get(name):
            entry.asked = time.monotonic()
