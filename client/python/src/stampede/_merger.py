"""Merges concurrent single operations into batches."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Sequence

from stampede import _batch
from stampede._errors import Error
from stampede._pending import Pending
from stampede._replicas import Replicas
from stampede._runtime import Runtime
from stampede._wire import MAX_BATCH_BYTES, MAX_BATCH_ITEMS, Operation, Outcome

# Items wait, and so merge, only while this many batches are out.
_LANES = 4
# A slower batch gives up its lane, so that a stalled replica or a retry holds up nobody else.
_LANE_SECONDS = 0.02


class Merger:
    """The queue of one kind of operation. `submit` is for any thread; its caller bounds it."""

    def __init__(self, runtime: Runtime, replicas: Replicas, operation: Operation) -> None:
        self._runtime = runtime
        self._loop = runtime.loop()
        self._replicas = replicas
        self._operation = operation
        self._queue: deque[tuple[bytes, Pending[bytes]]] = deque()
        self._flush_due = False
        self._in_lanes: set[_Callers] = set()

    def submit(self, item: bytes, pending: Pending[bytes]) -> None:
        self._queue.append((item, pending))
        # `_flush` clears the flag before it reads the queue, so a race costs only a spare wake-up.
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon_threadsafe(self._flush)

    def _flush(self) -> None:
        while len(self._in_lanes) < _LANES:
            self._flush_due = False
            if not self._queue:
                return
            self._launch_batch()
        # The next lane to come free flushes again.
        self._flush_due = True

    def _launch_batch(self) -> None:
        items: list[bytes] = []
        pendings = []
        room = MAX_BATCH_BYTES
        while self._queue and len(items) < MAX_BATCH_ITEMS and len(self._queue[0][0]) <= room:
            item, pending = self._queue.popleft()
            if not pending.future.done():
                room -= len(item)
                items.append(item)
                pendings.append(pending)
        if not items:
            return
        callers = _Callers(pendings)
        self._in_lanes.add(callers)
        task = self._runtime.spawn(
            _batch.send(self._replicas, self._operation, items, range(len(items)), callers)
        )
        callers.watch(task)
        timer = self._loop.call_later(_LANE_SECONDS, self._free_lane, callers)

        def on_done(_: object) -> None:
            timer.cancel()
            self._free_lane(callers)

        task.add_done_callback(on_done)

    def _free_lane(self, callers: _Callers) -> None:
        self._in_lanes.discard(callers)
        self._flush()


class _Callers:
    """The audience of a merged batch: a caller for each item."""

    def __init__(self, pendings: list[Pending[bytes]]) -> None:
        self._pendings = pendings

    def watch(self, task: asyncio.Task[None]) -> None:
        """Cancels `task` once every caller has gone, and tells them if it breaks."""
        waiting = set(self._pendings)

        def on_caller_done(pending: Pending[bytes]) -> None:
            waiting.discard(pending)
            if not waiting:
                task.get_loop().call_soon_threadsafe(task.cancel)

        def on_task_done(_: object) -> None:
            if not task.cancelled() and (error := task.exception()):
                for pending in self._pendings:
                    pending.fail(error)

        task.add_done_callback(on_task_done)
        for pending in self._pendings:
            pending.when_done(on_caller_done)

    def wanted(self, positions: Sequence[int]) -> tuple[Sequence[int], float]:
        now = time.monotonic()
        pendings = self._pendings
        live = [
            p for p in positions if pendings[p].deadline > now and not pendings[p].future.done()
        ]
        return live, max((pendings[p].deadline for p in live), default=now)

    def deadline(self, position: int) -> float:
        return self._pendings[position].deadline

    def settle(self, positions: Sequence[int], outcomes: Sequence[Outcome]) -> None:
        for position, outcome in zip(positions, outcomes, strict=True):
            if isinstance(outcome, Error):
                self._pendings[position].fail(outcome)
            else:
                self._pendings[position].succeed(outcome)

    def note_setback(self, position: int, error: Error) -> None:
        self._pendings[position].setback = error
