"""Splits one caller's many items into batches, and keeps several in flight."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Iterator, Sequence
from typing import cast

from stampede import _batch
from stampede._errors import Error
from stampede._pending import Pending
from stampede._replicas import Replicas
from stampede._wire import MAX_BATCH_BYTES, MAX_BATCH_ITEMS, Operation, Outcome

# At 12 ms a call, these carry 680,000 items a second.
_BATCHES_IN_FLIGHT = 8


async def send_all(
    replicas: Replicas, operation: Operation, items: list[bytes], pending: Pending[list[bytes]]
) -> list[bytes]:
    """Returns the results in order, or raises the first failed item's error with `outcomes`."""
    results = _Results(len(items), pending)
    batches = _split(items)

    async def work() -> None:
        for positions in batches:
            await _batch.send(replicas, operation, items, positions, results)

    workers = [asyncio.create_task(work()) for _ in range(_BATCHES_IN_FLIGHT)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    if results.any_failed:
        error = copy.copy(next(each for each in results.outcomes if isinstance(each, Error)))
        error.outcomes = results.outcomes
        raise error
    return cast("list[bytes]", results.outcomes)


def _split(items: list[bytes]) -> Iterator[range]:
    start = 0
    while start < len(items):
        longest = max(map(len, items[start : start + MAX_BATCH_ITEMS]))
        count = min(MAX_BATCH_ITEMS, MAX_BATCH_BYTES // longest, len(items) - start)
        yield range(start, start + count)
        start += count


class _Results:
    """The audience of all of one caller's batches."""

    def __init__(self, count: int, pending: Pending[list[bytes]]) -> None:
        self.outcomes: list[Outcome] = [b""] * count
        self.any_failed = False
        self._pending = pending

    def wanted(self, positions: Sequence[int]) -> tuple[Sequence[int], float]:
        if self._pending.remaining() <= 0:
            raise self._pending.expiry()
        return positions, self._pending.deadline

    def deadline(self, position: int) -> float:
        return self._pending.deadline

    def settle(self, positions: Sequence[int], outcomes: Sequence[Outcome]) -> None:
        self._pending.setback = None
        self.any_failed |= set(map(type, outcomes)) != {bytes}
        for position, outcome in zip(positions, outcomes, strict=True):
            self.outcomes[position] = outcome

    def note_setback(self, position: int, error: Error) -> None:
        self._pending.setback = error
