"""One caller's wait for its result."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import copy
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from stampede import _green
from stampede._errors import DeadlineExceededError, Error

_T = TypeVar("_T")


class Pending(Generic[_T]):
    """Settled once, from any thread. The caller keeps the deadline, whatever the network does."""

    def __init__(self, timeout: float) -> None:
        self.future: concurrent.futures.Future[_T] = _green.new_future()
        self.deadline = time.monotonic() + timeout
        # The failure that is being retried, which says more than a bare timeout would.
        self.setback: Error | None = None

    def remaining(self) -> float:
        return self.deadline - time.monotonic()

    def when_done(self, callback: Callable[[Pending[_T]], object]) -> None:
        """Calls back once, on whichever thread settles or cancels this."""
        # A strong reference would be a cycle, which keeps the result until the next collection.
        reference = weakref.ref(self)
        self.future.add_done_callback(lambda _: (alive := reference()) and callback(alive))

    def succeed(self, result: _T) -> None:
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            self.future.set_result(result)

    def fail(self, error: BaseException) -> None:
        # Raising writes to an exception, and callers may share this one.
        own = copy.copy(error) if isinstance(error, Error) else error
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            self.future.set_exception(own)

    def expiry(self) -> Error:
        return self.setback or DeadlineExceededError("no answer before the deadline")

    def wait(self) -> _T:
        try:
            if _green.has_green_threads():
                _green.wait(self.future, self.remaining())
                return self.future.result(0)
            return self.future.result(self.remaining())
        except concurrent.futures.TimeoutError:
            self._expire()
        finally:
            # Withdraws the work if a signal's handler raised.
            self.future.cancel()
        return self.future.result()

    async def wait_async(self) -> _T:
        if self.future.done():
            return self.future.result()
        loop = asyncio.get_running_loop()
        waker = _wakers.get(loop) or _wakers.setdefault(loop, _Waker())
        woken = loop.create_future()
        self.future.add_done_callback(lambda _: waker.wake(woken))
        timer = loop.call_later(self.remaining(), self._expire)
        try:
            await woken
        finally:
            timer.cancel()
            self.future.cancel()
        return self.future.result()

    def _expire(self) -> None:
        self.fail(self.expiry())


class _Waker:
    """Wakes one event loop's waiters from any thread, with one system call for a batch of them."""

    def __init__(self) -> None:
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._due = False

    def wake(self, waiter: asyncio.Future[None]) -> None:
        self._waiters.append(waiter)
        if not self._due:
            self._due = True
            # A loop that has closed has nobody to wake.
            with contextlib.suppress(RuntimeError):
                waiter.get_loop().call_soon_threadsafe(self._wake_all)

    def _wake_all(self) -> None:
        self._due = False
        while self._waiters:
            waiter = self._waiters.popleft()
            if not waiter.done():
                waiter.set_result(None)


_wakers: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Waker] = weakref.WeakKeyDictionary()
