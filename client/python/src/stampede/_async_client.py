"""The asyncio client."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from stampede._core import OUTDATED_PIN, REPINS, BaseClient, BaseSigner
from stampede._errors import Error
from stampede._keys import Key
from stampede._listing import ServerInfo
from stampede._local import Encrypted, Encryption, Verification, VerifyOptions, verified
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
    from typing_extensions import Self, Unpack

_T = TypeVar("_T")


class AsyncClient(BaseClient):
    """`Client` for coroutines, on any event loop. Cancelling a call withdraws only its own work."""

    async def sign(
        self,
        key: str,
        message: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[SignOptions],
    ) -> bytes:
        return await self._core.one(signing(key, **options), message, timeout).wait_async()

    async def decrypt(
        self,
        key: str,
        ciphertext: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[DecryptOptions],
    ) -> bytes:
        return await self._core.one(decrypting(key, **options), ciphertext, timeout).wait_async()

    async def blind_sign(
        self,
        key: str,
        blinded_message: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[VersionOptions],
    ) -> bytes:
        return await self._core.one(
            blind_signing(key, **options), blinded_message, timeout
        ).wait_async()

    async def sign_many(
        self,
        key: str,
        messages: Iterable[bytes],
        *,
        timeout: float | None = None,
        **options: Unpack[SignOptions],
    ) -> list[bytes]:
        return await self._core.many_async(signing(key, **options), messages, timeout)

    async def decrypt_many(
        self,
        key: str,
        ciphertexts: Iterable[bytes],
        *,
        timeout: float | None = None,
        **options: Unpack[DecryptOptions],
    ) -> list[bytes]:
        return await self._core.many_async(decrypting(key, **options), ciphertexts, timeout)

    async def blind_sign_many(
        self,
        key: str,
        blinded_messages: Iterable[bytes],
        *,
        timeout: float | None = None,
        **options: Unpack[VersionOptions],
    ) -> list[bytes]:
        return await self._core.many_async(blind_signing(key, **options), blinded_messages, timeout)

    async def verify(
        self,
        key: str,
        message: bytes,
        signature: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[VerifyOptions],
    ) -> int:
        request = Verification(message, signature, **options)
        fetch = self._core.key(key, request.version, False, timeout)
        known = await fetch.wait_async()
        version = request.find_version(known)
        if version is None and not request.version:
            with contextlib.suppress(Error):
                await self._core.recheck_key(key, fetch.remaining()).wait_async()
            if newer := self._core.newer_key(known):
                version = request.find_version(newer)
        return verified(version)

    async def encrypt(
        self,
        key: str,
        plaintext: bytes,
        *,
        timeout: float | None = None,
        **options: Unpack[DecryptOptions],
    ) -> Encrypted:
        request = Encryption(**options)
        known = await self._core.key(key, request.version, False, timeout).wait_async()
        return request.encrypt(known, plaintext)

    async def get_key(
        self, key: str, *, refresh: bool = False, timeout: float | None = None
    ) -> Key:
        return await self._core.key(key, 0, refresh, timeout).wait_async()

    async def list_keys(self, *, timeout: float | None = None) -> list[Key]:
        return await self._core.list_keys(timeout).wait_async()

    async def server_info(self, *, timeout: float | None = None) -> ServerInfo:
        return await self._core.server_info(timeout).wait_async()

    async def signer(
        self, key: str, *, version: int = 0, refresh: bool = False, timeout: float | None = None
    ) -> AsyncSigner:
        return AsyncSigner(
            self._core, await self._core.key(key, version, refresh, timeout).wait_async(), version
        )

    async def with_primary(self, key: str, use: Callable[[AsyncSigner], Awaitable[_T]]) -> _T:
        signer = await self.signer(key)
        for _ in range(REPINS):
            try:
                return await use(signer)
            except Error as error:
                if error.reason not in OUTDATED_PIN:
                    raise
            newer = await self._core.key(key, 0, False, None, signer.kid).wait_async()
            signer = AsyncSigner(self._core, newer, 0)
        return await use(signer)

    async def close(self) -> None:
        self._core.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncSigner(BaseSigner):
    """`Signer` for coroutines."""

    async def sign(
        self, message: bytes, *, timeout: float | None = None, **options: Unpack[SchemeOptions]
    ) -> bytes:
        return await self._core.one(self._signing(**options), message, timeout).wait_async()

    async def sign_many(
        self,
        messages: Iterable[bytes],
        *,
        timeout: float | None = None,
        **options: Unpack[SchemeOptions],
    ) -> list[bytes]:
        return await self._core.many_async(self._signing(**options), messages, timeout)
