"""What one client has in one process: connections, queues and waiting callers."""

from __future__ import annotations

import asyncio
import contextlib
import threading
import time
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from stampede import _errors, _green, _listing, _splitter, _wire
from stampede._endpoint import Endpoint
from stampede._keys import RECHECK_SECONDS, Key, KeyCache, KeyQuery, parse_key
from stampede._merger import Merger
from stampede._pending import Pending
from stampede._replicas import Replicas
from stampede._retry import Retries, is_setback
from stampede._runtime import Runtime
from stampede.v1 import signer_pb2 as pb

_T = TypeVar("_T")
# After so many, no replica seems to have a newer primary.
_MAX_OUTDATED_REPLIES = 8


class Session:
    """The public methods are for any thread, and none waits for the network."""

    def __init__(
        self, runtime: Runtime, endpoint: Endpoint, keys: KeyCache, max_pending: int
    ) -> None:
        self._runtime = runtime
        self._loop = runtime.loop()
        self._replicas = Replicas(runtime, endpoint)
        self._mergers = {
            operation: Merger(runtime, self._replicas, operation)
            for operation in (_wire.SIGN, _wire.DECRYPT, _wire.BLIND_SIGN)
        }
        self._keys = keys
        self._fetch_turns: weakref.WeakValueDictionary[tuple[str, int], asyncio.Lock]
        self._fetch_turns = weakref.WeakValueDictionary()
        self._rechecks: dict[str, asyncio.Task[None]] = {}
        self._max_pending = max_pending
        # Reentrant, since a signal's handler or a finalizer may close the client.
        self._admission = _green.native(threading).RLock()
        self._waiting: set[Pending[Any]] = set()
        self._closed = False

    def submit_one(self, operation: _wire.Operation, item: bytes, pending: Pending[bytes]) -> None:
        self._admit(pending)
        self._mergers[operation].submit(item, pending)

    def submit_many(
        self, operation: _wire.Operation, items: list[bytes], pending: Pending[list[bytes]]
    ) -> None:
        self._run(pending, lambda: _splitter.send_all(self._replicas, operation, items, pending))

    def fetch_key(self, query: KeyQuery, pending: Pending[Key]) -> None:
        self._run(pending, lambda: self._fetch_key(query, pending))

    def recheck_key(self, name: str, pending: Pending[None]) -> None:
        self._run(pending, lambda: self._join_recheck(name))

    def list_keys(self, pending: Pending[list[Key]]) -> None:
        self._run(pending, lambda: _listing.list_keys(self._replicas, pending))

    def server_info(self, pending: Pending[_listing.ServerInfo]) -> None:
        self._run(pending, lambda: _listing.server_info(self._replicas, pending))

    def close(self) -> None:
        with self._admission:
            self._closed = True
        for pending in self._waiting.copy():
            pending.fail(_errors.closed())
        self._loop.call_soon_threadsafe(self._replicas.close)

    def _admit(self, pending: Pending[Any]) -> None:
        with self._admission:
            if self._closed:
                raise _errors.closed()
            if len(self._waiting) >= self._max_pending:
                raise _errors.ResourceExhaustedError(
                    f"{self._max_pending} calls are waiting already", "CLIENT_QUEUE_FULL"
                )
            self._waiting.add(pending)
        pending.when_done(self._waiting.discard)

    def _run(self, pending: Pending[_T], work: Callable[[], Coroutine[Any, Any, _T]]) -> None:
        async def settle() -> None:
            try:
                pending.succeed(await work())
            except Exception as error:  # noqa: BLE001 - the caller raises it.
                pending.fail(error)

        def start() -> None:
            task = weakref.ref(self._runtime.spawn(settle()))
            pending.when_done(lambda _: self._loop.call_soon_threadsafe(_cancel, task))

        self._admit(pending)
        self._loop.call_soon_threadsafe(start)

    async def _fetch_key(self, query: KeyQuery, pending: Pending[Key]) -> Key:
        name, version = query.name, query.version
        request = pb.GetKeyRequest(key=name).SerializeToString()
        # Callers take turns, so that when an entry expires one of them asks for all.
        turn = self._fetch_turns.setdefault((name, version), asyncio.Lock())
        retries = Retries()
        address = None
        outdated_replies = 0
        while pending.remaining() > 0:
            try:
                async with turn:
                    key = self._keys.get(name, version)
                    if key is None or key is query.stale or query.is_outdated(key):
                        address = self._replicas.pick(address)
                        reply = await address.call("GetKey", request, pending.deadline)
                        key = parse_key(reply.body)
                        if version:
                            key.version(version)
                        outdated_replies += 1
                        if query.is_outdated(key) and outdated_replies < _MAX_OUTDATED_REPLIES:
                            continue
                        self._keys.put(key)
                    return key
            except _errors.Error as error:
                if not retries.allows(error, pending.deadline):
                    raise
                if is_setback(error):
                    pending.setback = error
            await retries.pause()
        raise pending.expiry()

    async def _join_recheck(self, name: str) -> None:
        if name not in self._rechecks and self._keys.is_recheck_due(name):
            self._rechecks[name] = self._runtime.spawn(self._recheck(name))
        if task := self._rechecks.get(name):
            await asyncio.shield(task)

    async def _recheck(self, name: str) -> None:
        """Makes one call with no retry, since anyone who can send a bad signature can cause it."""
        request = pb.GetKeyRequest(key=name).SerializeToString()
        deadline = time.monotonic() + RECHECK_SECONDS
        try:
            with contextlib.suppress(_errors.Error):
                reply = await self._replicas.pick(None).call("GetKey", request, deadline)
                self._keys.put(parse_key(reply.body))
        finally:
            self._keys.note_recheck(name)
            del self._rechecks[name]


def _cancel(reference: weakref.ref[asyncio.Task[None]]) -> None:
    """The reference is weak so that no cycle keeps a finished call's items in memory."""
    if task := reference():
        task.cancel()
