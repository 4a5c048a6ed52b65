"""The one thread that does every client's networking, and its life across a fork.

gRPC survives a fork only while it has no call in flight. So a fork holds new calls back and waits
for the rest, and the child then starts afresh without touching anything that it inherited.
"""

from __future__ import annotations

import asyncio
import copy
import functools
import os
import selectors
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from stampede import _green
from stampede._errors import ForkError

_FORK_WAIT_SECONDS = 2.0
_FALSE = {"0", "f", "false", "n", "no"}
_T = TypeVar("_T")


class Runtime:
    """One process's event loop, which starts on first use."""

    def __init__(self, damage: ForkError | None = None) -> None:
        self.pid = os.getpid()
        self.is_patched = _green.is_patched()
        self._threading = _green.native(threading)
        self._damage = damage
        self._used_grpc = False
        self._loop: asyncio.AbstractEventLoop | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._changed = self._threading.Condition()
        self._grpc_users = 0
        self._forking_threads: set[int] = set()

    def loop(self) -> asyncio.AbstractEventLoop:
        if self._damage:
            raise copy.copy(self._damage)
        with self._changed:
            if self._loop is None:
                # Unlike epoll, poll has no state in the kernel that a child could disturb.
                loop = asyncio.SelectorEventLoop(_green.native(selectors).PollSelector())
                _green.keep_grpc_native()
                self._threading.Thread(
                    target=loop.run_forever, name="stampede", daemon=True
                ).start()
                self._loop = loop
            return self._loop

    def spawn(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        """Starts a task and keeps it alive, which the loop does not. Only on the loop's thread."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def enter_grpc(self) -> None:
        """Holds forks off until `leave_grpc`, from any thread. Blocks while one is under way."""
        with self._changed:
            self._changed.wait_for(lambda: not self._forking_threads)
            self._used_grpc = True
            self._grpc_users += 1

    def leave_grpc(self) -> None:
        with self._changed:
            self._grpc_users -= 1
            self._changed.notify_all()

    def before_fork(self) -> None:
        with self._changed:
            if self._threading.get_ident() not in self._forking_threads:
                self._forking_threads.add(self._threading.get_ident())
                self._changed.wait_for(lambda: not self._grpc_users, _FORK_WAIT_SECONDS)

    def after_fork_in_parent(self) -> None:
        with self._changed:
            self._forking_threads.discard(self._threading.get_ident())
            self._changed.notify_all()

    def successor(self, hooks_ran: bool) -> Runtime:
        """Returns the child's runtime. It takes no lock, whose holder may not have been copied."""
        damage = self._damage
        if self._used_grpc and not hooks_ran:
            damage = ForkError(
                "this process was forked after a call to the server, without Python's fork hooks; "
                "make no call before the fork, or give uWSGI --lazy-apps",
                "FORKED_WITHOUT_HOOKS",
            )
        elif self._grpc_users:
            damage = ForkError(
                "this process was forked during a call to the server, which leaves gRPC unusable; "
                "fork between calls, or use the spawn or forkserver start method",
                "FORKED_DURING_CALL",
            )
        elif self._used_grpc and os.environ.get("GRPC_ENABLE_FORK_SUPPORT", "").lower() in _FALSE:
            damage = ForkError(
                "this process was forked after a call to the server, and GRPC_ENABLE_FORK_SUPPORT "
                "is off; unset it, or make no call before the fork",
                "FORK_SUPPORT_DISABLED",
            )
        return Runtime(damage)

    def after_patching(self) -> Runtime:
        """Returns this process's next runtime, whose locks the patches have not reached."""
        runtime = Runtime(self._damage)
        runtime._used_grpc = self._used_grpc
        return runtime


# The last is this process's. Those of its ancestors stay, so that their tasks are never finalized.
_runtimes = [Runtime()]


def current() -> Runtime:
    # A server that forks in C, as uWSGI does, runs none of Python's hooks.
    if _runtimes[-1].pid != os.getpid():
        _runtimes.append(_runtimes[-1].successor(hooks_ran=False))
    # gunicorn's green workers patch after the fork, and other programs after their imports.
    if _runtimes[-1].is_patched != _green.is_patched():
        _runtimes.append(_runtimes[-1].after_patching())
    return _runtimes[-1]


@functools.cache
def precede_grpc_fork_hook() -> None:
    """Call it once a channel exists, by when gRPC has registered any hook of its own.

    That hook parks the threads that finish calls, so ours must run first: the latest one does.
    """
    os.register_at_fork(before=lambda: current().before_fork())


def _after_fork_in_child() -> None:
    _runtimes.append(_runtimes[-1].successor(hooks_ran=True))


os.register_at_fork(
    before=lambda: current().before_fork(),
    after_in_parent=lambda: current().after_fork_in_parent(),
    after_in_child=_after_fork_in_child,
)
