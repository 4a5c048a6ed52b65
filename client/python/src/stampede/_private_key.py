"""A key on the server, in the shape that `cryptography` and its users expect.

The padding classes have no public accessors for most of their parameters.
"""

from __future__ import annotations

from typing import Any, NoReturn

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.padding import (
    MGF,
    MGF1,
    OAEP,
    PSS,
    AsymmetricPadding,
    PKCS1v15,
    calculate_max_pss_salt_length,
)
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey, RSAPublicKey
from cryptography.hazmat.primitives.asymmetric.utils import Prehashed
from cryptography.hazmat.primitives.hashes import HashAlgorithm

from stampede._core import Core
from stampede._errors import InvalidArgumentError
from stampede._keys import KeyVersion, check_mask
from stampede._wire import HASHES, VersionOptions, decrypting, signing


class PrivateKey(RSAPrivateKey):
    """Pinned to one version. `sign` and `decrypt` block, for up to the client's timeout."""

    def __init__(self, core: Core, name: str, pinned: KeyVersion, asked_version: int) -> None:
        self._core = core
        self._name = name
        self._pinned = pinned
        self._pin = VersionOptions(version=pinned.version, kid=pinned.kid)
        self._decryption_pin = VersionOptions(version=asked_version, kid=pinned.kid)

    @property
    def key_size(self) -> int:
        return self._pinned.bits

    def public_key(self) -> RSAPublicKey:
        return self._pinned.public_key

    def sign(self, data: bytes, padding: AsymmetricPadding, algorithm: object) -> bytes:
        prehashed = isinstance(algorithm, Prehashed)
        hash = _supported(algorithm._algorithm if isinstance(algorithm, Prehashed) else algorithm)
        if isinstance(padding, PSS):
            mask = _mgf1_hash(padding._mgf)
            check_mask(self._name, self._pinned, mask)
            if self._pinned.mgf1_hash is None and mask != hash.name:
                raise UnsupportedAlgorithm("PSS must use the message's hash for MGF1")
            scheme, salt_length = "pss", self._salt_length(padding, hash)
        elif isinstance(padding, PKCS1v15):
            scheme, salt_length = "pkcs1v15", None
        else:
            raise UnsupportedAlgorithm("the padding must be PSS or PKCS1v15")
        template = signing(
            self._name,
            padding=scheme,
            hash=hash.name,
            salt_length=salt_length,
            prehashed=prehashed,
            **self._pin,
        )
        return self._core.one(template, data, None).wait()

    def decrypt(self, ciphertext: bytes, padding: AsymmetricPadding) -> bytes:
        """Raises ValueError for a bad ciphertext, as a local key does."""
        if isinstance(padding, OAEP):
            template = decrypting(
                self._name,
                hash=_supported(padding._algorithm).name,
                mgf1_hash=_mgf1_hash(padding._mgf),
                label=padding._label or b"",
                **self._decryption_pin,
            )
        elif isinstance(padding, PKCS1v15):
            template = decrypting(self._name, padding="pkcs1v15", **self._decryption_pin)
        else:
            raise UnsupportedAlgorithm("the padding must be OAEP or PKCS1v15")
        try:
            return self._core.one(template, ciphertext, None).wait()
        except InvalidArgumentError as error:
            raise ValueError(str(error)) from error

    def private_numbers(self) -> NoReturn:
        raise TypeError("the private key never leaves the server")

    def private_bytes(
        self, encoding: object, format: object, encryption_algorithm: object
    ) -> NoReturn:
        self.private_numbers()

    def __copy__(self) -> PrivateKey:
        return self

    def __deepcopy__(self, memo: dict[Any, Any]) -> PrivateKey:
        return self

    def __repr__(self) -> str:
        return f"<PrivateKey {self._name} version {self._pinned.version}>"

    def _salt_length(self, padding: PSS, hash: HashAlgorithm) -> int:
        length = padding._salt_length
        if isinstance(length, int):
            return length
        if length is PSS.DIGEST_LENGTH:
            return hash.digest_size
        if length is PSS.MAX_LENGTH:
            return calculate_max_pss_salt_length(self.public_key(), hash)
        raise ValueError("PSS.AUTO is only for verifying")


def _supported(algorithm: object) -> HashAlgorithm:
    if not isinstance(algorithm, HashAlgorithm) or algorithm.name not in HASHES:
        raise UnsupportedAlgorithm(f"the hash must be one of {', '.join(HASHES)}")
    return algorithm


def _mgf1_hash(mgf: MGF) -> str:
    if not isinstance(mgf, MGF1):
        raise UnsupportedAlgorithm("the mask generation function must be MGF1")
    return _supported(mgf._algorithm).name
