"""Sends one batch until each of its items is settled or no longer wanted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from stampede._errors import Error
from stampede._replicas import Replicas
from stampede._retry import Retries, is_setback
from stampede._wire import Operation, Outcome


class Audience(Protocol):
    """Whoever waits for a batch. Positions index its items."""

    def wanted(self, positions: Sequence[int]) -> tuple[Sequence[int], float]:
        """Returns those that are still awaited, and the last of their deadlines."""

    def deadline(self, position: int) -> float: ...

    def settle(self, positions: Sequence[int], outcomes: Sequence[Outcome]) -> None: ...

    def note_setback(self, position: int, error: Error) -> None: ...


async def send(
    replicas: Replicas,
    operation: Operation,
    items: Sequence[bytes],
    positions: Sequence[int],
    audience: Audience,
) -> None:
    retries = Retries()
    address = None
    while True:
        positions, deadline = audience.wanted(positions)
        if not positions:
            return
        address = replicas.pick(address)
        request = b"".join([items[position] for position in positions])
        try:
            reply = await address.call(operation.method, request, deadline)
            outcomes, errors = operation.decode(reply.body, len(positions))
            for failure in errors.values():
                failure.request_id = reply.request_id
        except Error as error:
            outcomes = [error] * len(positions)
            errors = dict.fromkeys(range(len(positions)), error)

        again = {
            index: error
            for index, error in errors.items()
            if retries.allows(error, audience.deadline(positions[index]))
        }
        if not again:
            audience.settle(positions, outcomes)
            return
        if final := [index for index in range(len(positions)) if index not in again]:
            audience.settle([positions[i] for i in final], [outcomes[i] for i in final])
        for index, failure in again.items():
            if is_setback(failure):
                audience.note_setback(positions[index], failure)
        positions = [positions[index] for index in again]
        await retries.pause()
