"""Single attempts at calls, spread over the replicas. Only for the runtime's thread."""

from __future__ import annotations

import asyncio
import time
from typing import Any, NamedTuple

import grpc

from stampede import _errors, _handshake
from stampede._credentials import Identity, Pems
from stampede._endpoint import Endpoint
from stampede._runtime import Runtime, precede_grpc_fork_hook

_SERVICE = "/stampede.v1.SignerService/"
_REASON_TRAILER = "stampede-reason"
_REQUEST_ID_TRAILER = "stampede-request-id"
_RETRY_AFTER_TRAILER = "stampede-retry-after-ms"
_SHUN_SECONDS = 0.5
# How long one finding on why connections fail serves every call that meets that failure.
_FINDING_SECONDS = 1.0


class Reply(NamedTuple):
    body: bytes
    request_id: str


class Address:
    """One entry of the address list. gRPC itself rotates over the hosts behind a DNS name."""

    def __init__(self, runtime: Runtime, endpoint: Endpoint, target: str) -> None:
        self.shunned_until = 0.0
        self._runtime = runtime
        self._endpoint = endpoint
        self._target = target
        self._channel: grpc.Channel | None = None
        self._pems: Pems | None = None  # Those of that channel.
        # The calls in flight on each open channel. An outdated one stays until it has none.
        self._calls: dict[grpc.Channel, int] = {}
        self._finding: asyncio.Task[str | None] | None = None
        self._finding_expiry = 0.0
        self._closed = False

    async def call(self, method: str, request: bytes, deadline: float) -> Reply:
        """Returns the reply or raises Error. Cancelling it cancels the call.

        If its identity is refused and there is another, the call is made once more.
        """
        credentials = self._endpoint.credentials
        may_repeat = True
        while True:
            shown = credentials.get()
            try:
                return await self._send(shown, method, request, deadline)
            except _errors.UnauthenticatedError:
                if not (credentials.replace(shown) and may_repeat):
                    raise
            may_repeat = False

    def close(self) -> None:
        self._closed = True
        self._channel = None
        self._close_outdated()

    async def _send(self, shown: Identity, method: str, request: bytes, deadline: float) -> Reply:
        if self._closed:
            raise _errors.closed()
        loop = asyncio.get_running_loop()
        finished = asyncio.Event()

        def on_finished(_: object) -> None:
            loop.call_soon_threadsafe(finished.set)
            self._runtime.leave_grpc()

        self._runtime.enter_grpc()
        try:
            channel = self._channel_with(shown.pems)
            stub: grpc.UnaryUnaryMultiCallable[bytes, bytes]
            stub = channel.unary_unary(_SERVICE + method)
            call: Any = stub.future(request, deadline - time.monotonic(), shown.metadata)
        except BaseException:
            self._runtime.leave_grpc()
            raise
        call.add_done_callback(on_finished)
        self._calls[channel] += 1
        try:
            await finished.wait()
        except asyncio.CancelledError:
            call.cancel()
            raise
        finally:
            self._calls[channel] -= 1
            self._close_outdated()
        code = call.code()
        trailers = dict(call.trailing_metadata() or ())
        request_id = trailers.get(_REQUEST_ID_TRAILER, "")
        if code is grpc.StatusCode.OK:
            return Reply(call.result(), request_id)
        if code is grpc.StatusCode.UNAVAILABLE:
            self.shunned_until = time.monotonic() + _SHUN_SECONDS
        reason = trailers.get(_REASON_TRAILER, "")
        message = call.details() if reason else f"{self._target}: {call.details()}"
        if code is grpc.StatusCode.UNAVAILABLE and not reason:
            await self._raise_if_rejected(call.details())
        error = _errors.from_call(code, message, reason)
        error.request_id = request_id
        if (milliseconds := trailers.get(_RETRY_AFTER_TRAILER, "")).isdecimal():
            error._retry_after = float(milliseconds) / 1000
        raise error

    async def _raise_if_rejected(self, details: str) -> None:
        if not _handshake.may_be_rejection(details):
            return
        if self._finding is None or (
            self._finding.done() and self._finding_expiry <= time.monotonic()
        ):
            self._finding = self._runtime.spawn(
                _handshake.why_rejected(details, self._endpoint.credentials.tls)
            )
            self._finding_expiry = time.monotonic() + _FINDING_SECONDS
        if cause := await asyncio.shield(self._finding):
            self._endpoint.credentials.reread()  # A renewal may mend it.
            message = f"cannot connect to {self._target}: {cause}. gRPC says: {details}"
            raise _errors.UnavailableError(message, "HANDSHAKE_FAILED")

    def _close_outdated(self) -> None:
        for channel, calls in list(self._calls.items()):
            if channel is not self._channel and not calls:
                del self._calls[channel]
                self._runtime.enter_grpc()
                try:
                    channel.close()
                finally:
                    self._runtime.leave_grpc()

    def _channel_with(self, pems: Pems | None) -> grpc.Channel:
        if self._channel is None or pems != self._pems:
            self._channel = self._endpoint.open(self._target, pems)
            precede_grpc_fork_hook()
            self._pems = pems
            self._calls[self._channel] = 0
        return self._channel


class Replicas:
    def __init__(self, runtime: Runtime, endpoint: Endpoint) -> None:
        self._addresses = [Address(runtime, endpoint, target) for target in endpoint.targets]
        self._latest = self._addresses[-1]

    def pick(self, failed: Address | None) -> Address:
        """Returns the next in turn, or for a retry the one after `failed`, unless it is down."""
        start = self._addresses.index(failed or self._latest) + 1
        order = self._addresses[start:] + self._addresses[:start]
        now = time.monotonic()
        address = next((each for each in order if each.shunned_until <= now), order[0])
        if failed is None:
            self._latest = address
        return address

    def close(self) -> None:
        for address in self._addresses:
            address.close()
