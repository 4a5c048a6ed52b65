"""All that the blocking and asyncio clients share. They differ only in how they wait."""

from __future__ import annotations

import asyncio
import math
import os
import weakref
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

from stampede import _errors, _runtime
from stampede._credentials import Credentials, Tls
from stampede._endpoint import Endpoint
from stampede._keys import Key, KeyCache, KeyQuery, check_mask
from stampede._listing import ServerInfo
from stampede._pending import Pending
from stampede._session import Session
from stampede._wire import SchemeOptions, Template, VersionOptions, check_names, signing

if TYPE_CHECKING:
    from typing_extensions import Unpack

# These tell a pinned signer that the key has changed since it was fetched.
OUTDATED_PIN = frozenset({"VERSION_DISABLED", "VERSION_NOT_FOUND", "KID_MISMATCH"})
# How often `with_primary` starts over. A lagging replica may name the old primary again.
REPINS = 3

# Keeps an infinite timeout within what locks and gRPC can count.
_MAX_TIMEOUT_SECONDS = 365 * 86_400.0
_T = TypeVar("_T")


class BaseClient:
    def __init__(
        self,
        server: str | Sequence[str] = "127.0.0.1:50051",
        *,
        tls: Tls | None = None,
        token: str | None = None,
        token_file: str | os.PathLike[str] | None = None,
        insecure: bool = False,
        timeout: float = 30.0,
        key_cache_seconds: float = 10.0,
        max_pending: int = 262_144,
    ) -> None:
        """Checks the settings. Each process connects on its first call.

        server: HOST:PORT or unix:PATH, or several in a list or with commas. Calls spread over
            all of them, and over every address of a DNS name.
        token_file: Holds a bearer token, in place of `token`, and is followed as it rotates.
        insecure: Allows plaintext to other than loopback or a Unix socket. It never weakens TLS.
        timeout: The seconds that a call has, retries included, unless it gives its own.
        key_cache_seconds: How long a public key, and which version is primary, is remembered.
        max_pending: The calls that may wait at once. More fail with CLIENT_QUEUE_FULL.
        """
        if not (timeout > 0 and max_pending > 0 and key_cache_seconds >= 0):
            raise ValueError(
                "timeout and max_pending must be positive, and key_cache_seconds not negative"
            )
        endpoint = Endpoint(server, Credentials(tls, token, token_file), insecure)
        self._core = Core(endpoint, timeout, KeyCache(key_cache_seconds), max_pending)


class Core:
    """Starts operations without waiting for them. Thread-safe."""

    def __init__(
        self, endpoint: Endpoint, timeout: float, keys: KeyCache, max_pending: int
    ) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._keys = keys
        self._max_pending = max_pending
        self._closed = False
        self._sessions: dict[_runtime.Runtime, Session] = {}
        # Closes this process's session when the client is dropped, if `close` has not.
        self._finalizer = weakref.finalize(self, _close_own, self._sessions)
        # The application's own exit handlers may still sign.
        self._finalizer.atexit = False  # type: ignore[misc]

    def one(self, template: Template, value: bytes, timeout: float | None) -> Pending[bytes]:
        pending: Pending[bytes] = self._pending(timeout)
        (item,) = template.encode((value,))
        self._session().submit_one(template.operation, item, pending)
        return pending

    def many(
        self, template: Template, values: Iterable[bytes], timeout: float | None
    ) -> Pending[list[bytes]]:
        pending: Pending[list[bytes]] = self._pending(timeout)
        items = template.encode(values)
        self._session().submit_many(template.operation, items, pending)
        return pending

    async def many_async(
        self, template: Template, values: Iterable[bytes], timeout: float | None
    ) -> list[bytes]:
        """Is `many`, but hashes on another thread so that the caller's loop keeps turning."""
        pending: Pending[list[bytes]] = self._pending(timeout)
        items = await asyncio.to_thread(template.encode, list(values))
        self._session().submit_many(template.operation, items, pending)
        return await pending.wait_async()

    def key(
        self, name: str, version: int, refresh: bool, timeout: float | None, failed_kid: str = ""
    ) -> Pending[Key]:
        check_names(name)
        pending: Pending[Key] = self._pending(timeout)
        cached = self._keys.get(name, version)
        query = KeyQuery(name, version, cached, failed_kid)
        if cached is None or refresh or query.is_outdated(cached):
            self._session().fetch_key(query, pending)
        else:
            pending.succeed(cached)
        return pending

    def recheck_key(self, name: str, timeout: float) -> Pending[None]:
        """Looks for a rotation that the cache has missed, unless it has just done so."""
        pending: Pending[None] = self._pending(timeout)
        if self._keys.is_recheck_due(name):
            self._session().recheck_key(name, pending)
        else:
            pending.succeed(None)
        return pending

    def newer_key(self, stale: Key) -> Key | None:
        """Returns the cached key, if that differs."""
        cached = self._keys.get(stale.name, 0)
        return None if cached == stale else cached

    def list_keys(self, timeout: float | None) -> Pending[list[Key]]:
        pending: Pending[list[Key]] = self._pending(timeout)
        self._session().list_keys(pending)
        return pending

    def server_info(self, timeout: float | None) -> Pending[ServerInfo]:
        pending: Pending[ServerInfo] = self._pending(timeout)
        self._session().server_info(pending)
        return pending

    def close(self) -> None:
        self._closed = True
        self._finalizer()

    def _pending(self, timeout: float | None) -> Pending[_T]:
        if self._closed:
            raise _errors.closed()
        seconds = self._timeout if timeout is None else timeout
        if math.isnan(seconds):
            raise ValueError("timeout is not a number")
        return Pending(min(seconds, _MAX_TIMEOUT_SECONDS))

    def _session(self) -> Session:
        runtime = _runtime.current()
        # A session that loses the race has opened nothing.
        return self._sessions.get(runtime) or self._sessions.setdefault(
            runtime, Session(runtime, self._endpoint, self._keys, self._max_pending)
        )


class BaseSigner:
    """One version of a key. It never changes, so its `kid` always goes with its signatures."""

    def __init__(self, core: Core, key: Key, version: int) -> None:
        self._core = core
        self._name = key.name
        self._pinned = key.version(version)
        self._asked_version = version
        self._pin = VersionOptions(version=self._pinned.version, kid=self._pinned.kid)

    @property
    def name(self) -> str:
        return self._name

    @property
    def version(self) -> int:
        return self._pinned.version

    @property
    def kid(self) -> str:
        return self._pinned.kid

    def public_key(self) -> RSAPublicKey:
        return self._pinned.public_key

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} version {self.version}>"

    def _signing(self, **options: Unpack[SchemeOptions]) -> Template:
        if options.get("padding") == "pss":
            check_mask(self._name, self._pinned, options.get("hash", "sha256"))
        return signing(self._name, **self._pin, **options)


def _close_own(sessions: dict[_runtime.Runtime, Session]) -> None:
    if session := sessions.get(_runtime.current()):
        session.close()
