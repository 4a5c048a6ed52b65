"""Verifies and encrypts in this process, with the checks that the server would make."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.padding import (
    MGF1,
    OAEP,
    PSS,
    AsymmetricPadding,
    PKCS1v15,
    calculate_max_pss_salt_length,
)
from cryptography.hazmat.primitives.asymmetric.utils import Prehashed

from stampede._errors import FailedPreconditionError, InvalidArgumentError
from stampede._keys import Key, KeyVersion
from stampede._wire import Hash, check_label, choose

_HASHES = {
    each.name: each
    for each in (hashes.SHA1(), hashes.SHA224(), hashes.SHA256(), hashes.SHA384(), hashes.SHA512())
}
_PKCS1_V15_OVERHEAD = 11


class VerifyOptions(TypedDict, total=False):
    version: int  # By default any enabled one, unless the primary is disabled.
    padding: Literal["pkcs1v15", "pss"]  # By default pkcs1v15.
    hash: Hash  # By default sha256.
    salt_length: int  # PSS only; by default any.
    prehashed: bool  # Whether the input is already a digest.


class Encrypted(NamedTuple):
    ciphertext: bytes
    version: int  # Keep it with the ciphertext, for `decrypt`.


@dataclass
class Verification:
    """Checks its fields and hashes the message when it is made."""

    message: bytes
    signature: bytes
    version: int = 0
    padding: str = "pkcs1v15"
    hash: str = "sha256"
    salt_length: int | None = None
    prehashed: bool = False

    def __post_init__(self) -> None:
        _check_padding(self.padding, "pss", salt_length=self.salt_length)
        if self.salt_length is not None and self.salt_length < 0:
            raise ValueError("salt_length is negative")
        self.signature = bytes(memoryview(self.signature))
        self._algorithm = choose(_HASHES, self.hash, "INVALID_HASH")
        if self.prehashed:
            self._digest = bytes(memoryview(self.message))
        else:
            hasher = hashes.Hash(self._algorithm)
            hasher.update(self.message)
            self._digest = hasher.finalize()
        if len(self._digest) != self._algorithm.digest_size:
            raise InvalidArgumentError(
                f"the digest has {len(self._digest)} bytes; "
                f"{self.hash} needs {self._algorithm.digest_size}",
                "INVALID_DIGEST",
            )

    def find_version(self, key: Key) -> int | None:
        """Tries the version asked for; or the primary, and then the others from the newest."""
        first = _usable(key, "sign", self.version)
        others = () if self.version else reversed(key.versions)
        candidates = [first, *(each for each in others if each is not first)]
        refusals = [_refusal(key, each, self.padding, self.hash) for each in candidates]
        if refusals[0] and all(refusals):
            raise refusals[0]
        allowed = (each for each, refusal in zip(candidates, refusals, strict=True) if not refusal)
        return next(
            (each.version for each in allowed if each.enabled and self._is_valid(each)), None
        )

    def _is_valid(self, version: KeyVersion) -> bool:
        limits = version._pss_limits
        if len(self.signature) != _modulus_bytes(version) or limits.hash not in (None, self.hash):
            return False
        if self.padding == "pkcs1v15":
            return not limits.pss_only and self._passes(version, PKCS1v15())
        mask = MGF1(_HASHES[limits.mgf1_hash or self.hash])
        longest = calculate_max_pss_salt_length(version.public_key, self._algorithm)
        allowed = range(limits.min_salt_length, longest + 1)
        if (length := self.salt_length) is not None:
            return length in allowed and self._passes(version, PSS(mask, length))
        # AUTO does not tell which length it found, so under a minimum each is tried in turn.
        return self._passes(version, PSS(mask, PSS.AUTO)) and (
            not limits.min_salt_length
            or any(self._passes(version, PSS(mask, each)) for each in allowed)
        )

    def _passes(self, version: KeyVersion, scheme: AsymmetricPadding) -> bool:
        algorithm = Prehashed(self._algorithm)
        try:
            version.public_key.verify(self.signature, self._digest, scheme, algorithm)
        except InvalidSignature:
            return False
        return True


def verified(version: int | None) -> int:
    if version is None:
        raise InvalidArgumentError("the signature is not valid", "INVALID_SIGNATURE")
    return version


@dataclass
class Encryption:
    """Checks its fields when it is made."""

    version: int = 0
    kid: str = ""
    padding: str = "oaep"
    hash: str | None = None
    mgf1_hash: str | None = None
    label: bytes = b""

    def __post_init__(self) -> None:
        label = bytes(memoryview(self.label)) or None
        _check_padding(self.padding, "oaep", hash=self.hash, mgf1_hash=self.mgf1_hash, label=label)
        check_label(self.label)
        self._scheme: AsymmetricPadding = PKCS1v15()
        self._overhead = _PKCS1_V15_OVERHEAD
        if self.padding == "oaep":
            self.hash = "sha256" if self.hash is None else self.hash
            mgf1_hash = self.hash if self.mgf1_hash is None else self.mgf1_hash
            algorithm = choose(_HASHES, self.hash, "INVALID_HASH")
            self._scheme = OAEP(MGF1(choose(_HASHES, mgf1_hash, "INVALID_HASH")), algorithm, label)
            self._overhead = 2 * algorithm.digest_size + 2

    def encrypt(self, key: Key, plaintext: bytes) -> Encrypted:
        version = _usable(key, "decrypt", self.version)
        if self.kid and self.kid != version.kid:
            raise FailedPreconditionError(
                f"kid is not that of version {version.version} of key {key.name}", "KID_MISMATCH"
            )
        if refusal := _refusal(key, version, self.padding, self.hash):
            raise refusal
        view, limit = memoryview(plaintext), _modulus_bytes(version) - self._overhead
        if view.nbytes > limit:
            raise InvalidArgumentError(
                f"plaintext has {view.nbytes} bytes; the limit is {limit} for this key and padding",
                "MESSAGE_TOO_LONG",
            )
        return Encrypted(version.public_key.encrypt(bytes(view), self._scheme), version.version)


def _check_padding(padding: str, other_choice: str, **its_fields: object) -> None:
    choose({"pkcs1v15": None, other_choice: None}, padding, "INVALID_PADDING")
    for name, value in its_fields.items():
        if padding == "pkcs1v15" and value is not None:
            raise InvalidArgumentError(f"{name} does not apply to pkcs1v15", "FIELD_NOT_APPLICABLE")


def _usable(key: Key, purpose: str, number: int) -> KeyVersion:
    if key.purpose != purpose:
        raise FailedPreconditionError(
            f"key {key.name} has the purpose {key.purpose}, not {purpose}", "WRONG_PURPOSE"
        )
    version = key.version(number)
    if not version.enabled:
        raise FailedPreconditionError(
            f"version {version.version} of key {key.name} is disabled", "VERSION_DISABLED"
        )
    return version


def _refusal(
    key: Key, version: KeyVersion, padding: str, hash: str | None
) -> FailedPreconditionError | None:
    if padding not in key.paddings or version.only_padding not in (None, padding):
        return FailedPreconditionError(
            f"key {key.name} does not allow the padding {padding}", "PADDING_NOT_ALLOWED"
        )
    if hash is not None and (hash not in key.hashes or version.only_hash not in (None, hash)):
        return FailedPreconditionError(
            f"key {key.name} does not allow the hash {hash}", "HASH_NOT_ALLOWED"
        )
    return None


def _modulus_bytes(version: KeyVersion) -> int:
    return (version.bits + 7) // 8
