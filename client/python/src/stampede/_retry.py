"""Which failures are tried again, and when.

A gRPC retry policy does not serve here: it stops at five attempts, and cannot see a batch's items.
"""

from __future__ import annotations

import asyncio
import random
import time

from grpc import StatusCode

from stampede._errors import ClosedError, Error

# CANCELLED and DEADLINE_EXCEEDED can be another caller's, or a proxy's. No operation has side
# effects, so all are safe to repeat.
_TRANSIENT = {
    StatusCode.UNAVAILABLE,
    StatusCode.RESOURCE_EXHAUSTED,
    StatusCode.CANCELLED,
    StatusCode.DEADLINE_EXCEEDED,
}
# Key files reach replicas at different times. VERSION_DISABLED is a revocation, so final.
_LAGGING = {"KEY_NOT_FOUND", "VERSION_NOT_FOUND", "KID_MISMATCH"}
# Behind a DNS name gRPC picks the replica, so under load each try is a draw.
_LAGGING_TRIES = 20
# They span a few reconnections, since a server that dies in a handshake looks the same at first.
_REJECTED_TRIES = 7

_FIRST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 0.64

# Forked workers must not share a sequence, even if the application seeds `random`.
_jitter = random.SystemRandom()


class Retries:
    """The state of one call's attempts: ask `allows` of each failure, then `pause` once."""

    def __init__(self) -> None:
        self._ceiling = _FIRST_PAUSE_SECONDS
        self._lagging_tries = 1
        self._rejected_tries = 1  # In a row.
        self._lagged = self._rejected = self._transient = False
        self._asked_wait = 0.0

    def allows(self, error: Error, deadline: float) -> bool:
        if error.reason in _LAGGING:
            self._lagged = True
            return self._lagging_tries < _LAGGING_TRIES
        if isinstance(error, ClosedError) or error.code not in _TRANSIENT:
            return False
        if wait := error._retry_after:
            if time.monotonic() + wait + self._ceiling >= deadline:
                return False
            self._asked_wait = wait
        self._transient = True
        self._rejected = error.reason == "HANDSHAKE_FAILED"
        return not self._rejected or self._rejected_tries < _REJECTED_TRIES

    async def pause(self) -> None:
        ceiling = self._ceiling if self._transient else _FIRST_PAUSE_SECONDS
        seconds = self._asked_wait + _jitter.uniform(ceiling / 2, ceiling)
        if self._transient:
            self._ceiling = min(2 * self._ceiling, _LONGEST_PAUSE_SECONDS)
        self._lagging_tries += self._lagged
        self._rejected_tries = self._rejected_tries + 1 if self._rejected else 1
        self._lagged = self._rejected = self._transient = False
        self._asked_wait = 0.0
        await asyncio.sleep(seconds)


def is_setback(error: Error) -> bool:
    """Whether a retried failure is worth raising should the deadline pass."""
    return error.code is not StatusCode.DEADLINE_EXCEEDED
