"""Turns operations into the bytes of batch calls, and replies into results.

An item is one encoded element of a batch's `requests`, so a request is its items joined. Protobuf
encodes the fields that the items share once; a message object for each would cost far more.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, TypedDict, TypeVar

from stampede._errors import Error, InvalidArgumentError, from_status
from stampede.v1 import signer_pb2 as pb

# A result has at most 1,024 bytes and a few of framing, so a reply stays near a quarter of the
# server's 4 MiB whatever the keys. The server's limits on requests are four times these.
MAX_BATCH_ITEMS = 1024
MAX_BATCH_BYTES = 1 << 20

_MAX_NAME_BYTES = 128
_MAX_LABEL_BYTES = 64 << 10
_MAX_INPUT_BYTES = 64 << 10  # Far more than any digest or modulus.

Hash = Literal["sha1", "sha224", "sha256", "sha384", "sha512"]
Outcome = bytes | Error
_T = TypeVar("_T")

HASHES = {
    "sha1": pb.HASH_SHA1,
    "sha224": pb.HASH_SHA224,
    "sha256": pb.HASH_SHA256,
    "sha384": pb.HASH_SHA384,
    "sha512": pb.HASH_SHA512,
}
PADDINGS = {"pkcs1v15": pb.PADDING_PKCS1_V15, "pss": pb.PADDING_PSS, "oaep": pb.PADDING_OAEP}


class VersionOptions(TypedDict, total=False):
    version: int  # By default the primary.
    kid: str  # If given, the operation fails unless it is that version's.


class SchemeOptions(TypedDict, total=False):
    padding: Literal["pkcs1v15", "pss"]  # By default pkcs1v15.
    hash: Hash  # By default sha256.
    salt_length: int  # PSS only; by default the hash's length.
    prehashed: bool  # Whether the input is already a digest.


class SignOptions(VersionOptions, SchemeOptions):
    pass


class DecryptOptions(VersionOptions, total=False):
    padding: Literal["oaep", "pkcs1v15"]  # By default oaep, to which the rest apply.
    hash: Hash  # By default sha256.
    mgf1_hash: Hash  # By default `hash`.
    label: bytes


@dataclass(frozen=True, eq=False)
class Operation:
    method: str
    parse_reply: Callable[[bytes], Any]
    result_of: Callable[[Any], bytes]

    def decode(self, reply: bytes, count: int) -> tuple[list[Outcome], dict[int, Error]]:
        """Returns each item's outcome, and the errors among them by index."""
        results = self.parse_reply(reply).results
        if len(results) != count:
            raise Error(f"{count} items got {len(results)} results", "MALFORMED_REPLY")
        outcomes: list[Outcome] = list(map(self.result_of, results))
        errors = {}
        # A failed item's result is empty, as a plaintext may also be.
        if not all(outcomes):
            for index, result in enumerate(results):
                if result.HasField("error"):
                    error = from_status(
                        result.error.code, result.error.message, result.error.reason
                    )
                    outcomes[index] = errors[index] = error
        return outcomes, errors


SIGN = Operation("BatchSign", pb.BatchSignResponse.FromString, attrgetter("signature"))
DECRYPT = Operation("BatchDecrypt", pb.BatchDecryptResponse.FromString, attrgetter("plaintext"))
BLIND_SIGN = Operation(
    "BatchBlindSign", pb.BatchBlindSignResponse.FromString, attrgetter("blind_signature")
)


class Template:
    """Encodes items that differ only in their input. Every item is far below MAX_BATCH_BYTES."""

    def __init__(
        self, operation: Operation, shared: bytes, input_field: int, hash: str | None = None
    ) -> None:
        self.operation = operation
        self._fields = shared + _tag(input_field)
        self._hasher = getattr(hashlib, hash) if hash else None
        self._digest_header = self._header(self._hasher().digest_size) if self._hasher else b""

    def encode(self, inputs: Iterable[bytes]) -> list[bytes]:
        if hasher := self._hasher:
            header = self._digest_header
            return [header + hasher(message).digest() for message in inputs]
        # Cut short, a huge input is still refused by the server, but cannot sink its batch.
        clipped = [bytes(memoryview(value))[:_MAX_INPUT_BYTES] for value in inputs]
        headers = {size: self._header(size) for size in set(map(len, clipped))}
        return [headers[len(value)] + value for value in clipped]

    def _header(self, input_size: int) -> bytes:
        fields = self._fields + _varint(input_size)
        return _tag(1) + _varint(len(fields) + input_size) + fields


@functools.lru_cache(maxsize=1024)
def signing(
    key: str,
    *,
    version: int = 0,
    kid: str = "",
    padding: str = "pkcs1v15",
    hash: str = "sha256",
    salt_length: int | None = None,
    prehashed: bool = False,
) -> Template:
    check_names(key, kid)
    shared = pb.SignRequest(
        key=key,
        key_version=version,
        kid=kid,
        padding=choose(PADDINGS, padding, "INVALID_PADDING"),
        hash=choose(HASHES, hash, "INVALID_HASH"),
        salt_length=salt_length,
    )
    field = pb.SignRequest.DIGEST_FIELD_NUMBER
    return Template(SIGN, shared.SerializeToString(), field, None if prehashed else hash)


def decrypting(
    key: str,
    *,
    version: int = 0,
    kid: str = "",
    padding: str = "oaep",
    hash: str | None = None,
    mgf1_hash: str | None = None,
    label: bytes = b"",
) -> Template:
    check_names(key, kid)
    check_label(label)
    if hash is None and padding == "oaep":
        hash = "sha256"
    shared = pb.DecryptRequest(
        key=key,
        key_version=version,
        kid=kid,
        padding=choose(PADDINGS, padding, "INVALID_PADDING"),
        hash=None if hash is None else choose(HASHES, hash, "INVALID_HASH"),
        mgf1_hash=None if mgf1_hash is None else choose(HASHES, mgf1_hash, "INVALID_HASH"),
        label=label,
    )
    return Template(DECRYPT, shared.SerializeToString(), pb.DecryptRequest.CIPHERTEXT_FIELD_NUMBER)


def blind_signing(key: str, *, version: int = 0, kid: str = "") -> Template:
    check_names(key, kid)
    shared = pb.BlindSignRequest(key=key, key_version=version, kid=kid)
    field = pb.BlindSignRequest.BLINDED_MESSAGE_FIELD_NUMBER
    return Template(BLIND_SIGN, shared.SerializeToString(), field)


def check_names(key: str, kid: str = "") -> None:
    if not 0 < len(key.encode()) <= _MAX_NAME_BYTES:
        raise InvalidArgumentError(
            f"key must have 1 to {_MAX_NAME_BYTES} bytes", "INVALID_KEY_NAME"
        )
    if len(kid) > _MAX_NAME_BYTES:
        raise InvalidArgumentError("kid is too long to be a thumbprint", "INVALID_KID")


def check_label(label: bytes) -> None:
    if len(label) > _MAX_LABEL_BYTES:
        raise InvalidArgumentError(f"label is over {_MAX_LABEL_BYTES} bytes", "LABEL_TOO_LONG")


def choose(choices: dict[str, _T], name: str, reason: str) -> _T:
    if name not in choices:
        raise InvalidArgumentError(f"{name!r} is not one of {', '.join(choices)}", reason)
    return choices[name]


def _tag(field: int) -> bytes:
    """Returns the tag of a length-delimited field."""
    return _varint(field << 3 | 2)


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
