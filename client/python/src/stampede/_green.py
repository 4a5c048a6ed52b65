"""Life under gevent and eventlet, which patch threads into greenlets that share one thread.

As a greenlet, the client's event loop would count as running in all the others, and gRPC's wait for
a reply would stop them. So both keep to real threads and locks, and only a caller's wait is green.
"""

from __future__ import annotations

import _socket
import _thread
import builtins
import functools
import importlib
import importlib.util
import os
import select
import threading
from collections import deque
from concurrent.futures import Future
from types import BuiltinFunctionType
from typing import Any

_PATCHED_MODULES = {"_thread", "threading", "select", "selectors"}


def is_patched() -> bool:
    return has_green_threads() or not isinstance(select.select, BuiltinFunctionType)


def has_green_threads() -> bool:
    return not isinstance(_thread.get_ident, BuiltinFunctionType)


def native(module: Any) -> Any:
    """Returns `threading` or `selectors` as it is without the patches."""
    return _fresh_copy(module.__name__) if is_patched() else module


@functools.cache
def _fresh_copy(name: str) -> Any:
    def import_unpatched(name: str, *arguments: Any) -> Any:
        return _fresh_copy(name) if name in _PATCHED_MODULES else __import__(name, *arguments)

    specification: Any = importlib.util.find_spec(name)
    module = importlib.util.module_from_spec(specification)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_unpatched}
    specification.loader.exec_module(module)
    return module


class _ThreadingByCaller:
    """`threading`: unpatched for the threads that its unpatched copy started, and only for them."""

    def __getattr__(self, name: str) -> Any:
        unpatched = native(threading)
        is_ours = type(unpatched.current_thread()) is unpatched.Thread
        return getattr(unpatched if is_ours else threading, name)


def keep_grpc_native() -> None:
    """Gives our channels real threads and locks. gRPC has no setting for that."""
    if not has_green_threads():
        return
    channels, core = map(importlib.import_module, ("grpc._channel", "grpc._cython.cygrpc"))
    vars(channels)["threading"] = vars(core)["threading"] = _ThreadingByCaller()
    if core.is_fork_support_enabled():
        # Its threads then also take two locks that it made on import.
        core._fork_state.fork_in_progress_condition = native(threading).Condition()
        core._fork_state.active_thread_count._condition = native(threading).Condition()


def new_future() -> Future[Any]:
    """Returns one that a real thread may settle."""
    future: Future[Any] = Future()
    if has_green_threads():
        future._condition = native(threading).Condition()
    return future


def wait(future: Future[Any], seconds: float) -> None:
    """Lets other greenlets run until `future` is done, as it must some day be, or time is up."""
    _waker_of(os.getpid(), native(threading).get_ident()).watch(future).wait(max(seconds, 0))


class _Waker:
    """Wakes one thread's greenlets from any thread, through one pair of sockets."""

    def __init__(self) -> None:
        self._reader, self._writer = _socket.socketpair()
        self._pid = os.getpid()
        self._watched = 0
        self._relaying = False
        self._finished: deque[threading.Event] = deque()
        self._due = False

    def watch(self, future: Future[Any]) -> threading.Event:
        event = threading.Event()
        self._watched += 1
        future.add_done_callback(lambda _: self._wake(event))
        if not self._relaying:
            self._relaying = True
            threading.Thread(target=self._relay, name="stampede-waker", daemon=True).start()
        return event

    def _wake(self, event: threading.Event) -> None:
        self._finished.append(event)
        if not self._due:
            self._due = True
            self._writer.send(b"\0")

    def _relay(self) -> None:
        while self._watched:
            select.select([self._reader], [], [])
            # A greenlet outlives a fork, and must not take the parent's byte.
            if os.getpid() != self._pid:
                return
            self._reader.recv(64)
            self._due = False
            while self._finished:
                self._watched -= 1
                self._finished.popleft().set()
        self._relaying = False


@functools.cache
def _waker_of(_process: int, _thread: int) -> _Waker:
    return _Waker()
