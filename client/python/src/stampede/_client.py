"""The blocking client."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from stampede._core import OUTDATED_PIN, REPINS, BaseClient, BaseSigner
from stampede._errors import Error
from stampede._keys import Key
from stampede._listing import ServerInfo
from stampede._local import Encrypted, Encryption, Verification, VerifyOptions, verified
from stampede._private_key import PrivateKey
from stampede._wire import (
    DecryptOptions,
    SchemeOptions,
    SignOptions,
    VersionOptions,
    blind_signing,
    decrypting,
    signing,
)

if TYPE_CHECKING:
    from joserfc.jwk import RSAKey
    from typing_extensions import Self, Unpack

_T = TypeVar("_T")


class Client(BaseClient):
    """Share one among all threads: their concurrent calls merge into batches.

    It may be created and used before a fork. Calls raise subclasses of `Error`.
    """

    def sign(
        self,
        key: str,
        message: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[SignOptions],
    ) -> bytes:
        """Returns the signature. The message is hashed here, so it may have any length."""
        return self._core.one(signing(key, **options), message, timeout).wait()

    def decrypt(
        self,
        key: str,
        ciphertext: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[DecryptOptions],
    ) -> bytes:
        """Returns the plaintext. A key with several enabled versions needs `version`."""
        return self._core.one(decrypting(key, **options), ciphertext, timeout).wait()

    def blind_sign(
        self,
        key: str,
        blinded_message: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[VersionOptions],
    ) -> bytes:
        """Does the signer's step of RFC 9474."""
        return self._core.one(blind_signing(key, **options), blinded_message, timeout).wait()

    def sign_many(
        self,
        key: str,
        messages: Iterable[bytes],
        *,
        timeout: float | None = None,
        **options: Unpack[SignOptions],
    ) -> list[bytes]:
        """Returns signatures in order, or raises the first failure with everyone's `outcomes`.

        `timeout` covers them all. Without `version`, a rotation can fall between two of them.
        """
        return self._core.many(signing(key, **options), messages, timeout).wait()

    def decrypt_many(
        self,
        key: str,
        ciphertexts: Iterable[bytes],
        *,
        timeout: float | None = None,
        **options: Unpack[DecryptOptions],
    ) -> list[bytes]:
        """Is to `decrypt` as `sign_many` is to `sign`."""
        return self._core.many(decrypting(key, **options), ciphertexts, timeout).wait()

    def blind_sign_many(
        self,
        key: str,
        blinded_messages: Iterable[bytes],
        *,
        timeout: float | None = None,
        **options: Unpack[VersionOptions],
    ) -> list[bytes]:
        """Is to `blind_sign` as `sign_many` is to `sign`."""
        return self._core.many(blind_signing(key, **options), blinded_messages, timeout).wait()

    def verify(
        self,
        key: str,
        message: bytes,
        signature: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[VerifyOptions],
    ) -> int:
        """Returns the version that made the signature, or raises INVALID_SIGNATURE.

        It runs here, on the key as `get_key` has it. If no `version` is given and none verifies,
        it looks for a rotation: at most once a second for each key, and for at most a second.
        """
        request = Verification(message, signature, **options)
        fetch = self._core.key(key, request.version, False, timeout)
        known = fetch.wait()
        version = request.find_version(known)
        if version is None and not request.version:
            with contextlib.suppress(Error):
                self._core.recheck_key(key, fetch.remaining()).wait()
            if newer := self._core.newer_key(known):
                version = request.find_version(newer)
        return verified(version)

    def encrypt(
        self,
        key: str,
        plaintext: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[DecryptOptions],
    ) -> Encrypted:
        """Takes the options of `decrypt`, and runs here, on the key as `get_key` has it."""
        request = Encryption(**options)
        known = self._core.key(key, request.version, False, timeout).wait()
        return request.encrypt(known, plaintext)

    def get_key(self, key: str, *, refresh: bool = False, timeout: float | None = None) -> Key:
        """Returns the key's policy and public keys, from the cache unless told to `refresh`."""
        return self._core.key(key, 0, refresh, timeout).wait()

    def list_keys(self, *, timeout: float | None = None) -> list[Key]:
        """Returns every key that the caller may `get`, in order of name, bypassing the cache."""
        return self._core.list_keys(timeout).wait()

    def server_info(self, *, timeout: float | None = None) -> ServerInfo:
        """Returns any one replica's version, engines and limits."""
        return self._core.server_info(timeout).wait()

    def signer(
        self, key: str, *, version: int = 0, refresh: bool = False, timeout: float | None = None
    ) -> Signer:
        """Pins `version`, by default the primary as `get_key` has it."""
        return Signer(self._core, self._core.key(key, version, refresh, timeout).wait(), version)

    def with_primary(self, key: str, use: Callable[[Signer], _T]) -> _T:
        """Returns `use(signer)` for the primary, and calls it anew if that no longer signs."""
        signer = self.signer(key)
        for _ in range(REPINS):
            try:
                return use(signer)
            except Error as error:
                if error.reason not in OUTDATED_PIN:
                    raise
            signer = Signer(self._core, self._core.key(key, 0, False, None, signer.kid).wait(), 0)
        return use(signer)

    def close(self) -> None:
        """Fails waiting and later calls with `ClosedError`, and drops the connections."""
        self._core.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Signer(BaseSigner):
    """Signs with one version, and sends its `kid` so that no other key can answer for it."""

    def sign(
        self, message: bytes, *, timeout: float | None = None, **options: Unpack[SchemeOptions]
    ) -> bytes:
        return self._core.one(self._signing(**options), message, timeout).wait()

    def sign_many(
        self,
        messages: Iterable[bytes],
        *,
        timeout: float | None = None,
        **options: Unpack[SchemeOptions],
    ) -> list[bytes]:
        return self._core.many(self._signing(**options), messages, timeout).wait()

    def private_key(self) -> PrivateKey:
        """Returns this version as a `cryptography` key, which signs or decrypts on the server.

        Unless `version` was given, it decrypts only while the key has one enabled version, and
        otherwise raises VERSION_REQUIRED: another's ciphertext could give garbage and no error.
        """
        return PrivateKey(self._core, self.name, self._pinned, self._asked_version)

    def joserfc_key(self) -> RSAKey:
        """Is `private_key` for joserfc, whose `import_key` would ask for the private numbers."""
        from joserfc.jwk import RSAKey

        return RSAKey(self.private_key(), json.loads(self._pinned.jwk), {"kid": self.kid})
