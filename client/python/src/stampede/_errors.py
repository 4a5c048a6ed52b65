"""The errors that calls raise."""

from __future__ import annotations

from grpc import StatusCode


class Error(Exception):
    """A failed operation.

    `reason` is stable, such as KEY_NOT_FOUND, and empty where gRPC itself failed the call.
    `request_id` is the server's name for the call, which merged operations share, or empty.
    When a `*_many` call raises its first failed item's error, `outcomes` has every item's result
    or error, in order. Otherwise it is None.
    """

    code = StatusCode.UNKNOWN

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message, reason)
        self.message = message
        self.reason = reason
        self.request_id = ""
        self.outcomes: list[bytes | Error] | None = None
        self._retry_after = 0.0  # The seconds that the server asked to be left alone.

    def __str__(self) -> str:
        return f"{self.message} ({self.reason})" if self.reason else self.message


class InvalidArgumentError(Error):
    """The input is malformed, a signature is not valid, or an OAEP ciphertext does not decrypt."""

    code = StatusCode.INVALID_ARGUMENT


class NotFoundError(Error):
    """No replica that was tried has the key or the version."""

    code = StatusCode.NOT_FOUND


class FailedPreconditionError(Error):
    """The key's purpose, policy, state or `kid` forbids the operation."""

    code = StatusCode.FAILED_PRECONDITION


class UnauthenticatedError(Error):
    """The caller has no valid identity."""

    code = StatusCode.UNAUTHENTICATED


class PermissionDeniedError(Error):
    """No rule grants the operation on that name."""

    code = StatusCode.PERMISSION_DENIED


class ResourceExhaustedError(Error):
    """The client's queue is full, or the server's queue or a quota outlasts the deadline."""

    code = StatusCode.RESOURCE_EXHAUSTED


class UnavailableError(Error):
    """No replica could serve before the deadline, or their handshakes were rejected."""

    code = StatusCode.UNAVAILABLE


class DeadlineExceededError(Error):
    """The deadline passed with no answer."""

    code = StatusCode.DEADLINE_EXCEEDED


class ClosedError(Error):
    """The client has been closed."""

    code = StatusCode.CANCELLED


class ForkError(Error):
    """The fork that made this process left gRPC unusable in it."""

    code = StatusCode.INTERNAL


_CODES = {code.value[0]: code for code in StatusCode}
_TYPES = {
    kind.code: kind
    for kind in (
        InvalidArgumentError,
        NotFoundError,
        FailedPreconditionError,
        UnauthenticatedError,
        PermissionDeniedError,
        ResourceExhaustedError,
        UnavailableError,
        DeadlineExceededError,
    )
}


def from_status(number: int, message: str, reason: str) -> Error:
    code = _CODES.get(number, StatusCode.UNKNOWN)
    error = _TYPES.get(code, Error)(message, reason)
    error.code = code
    return error


# How a proxy or a stopping server ends a call that it cuts off.
_RESETS = {StatusCode.CANCELLED, StatusCode.INTERNAL, StatusCode.UNKNOWN}
# The refusals that can come before a request's end. HAProxy follows those with a reset, and gRPC
# then keeps the reason but replaces the code and the message.
_EARLY_REFUSALS: dict[str, type[Error]] = {
    "UNAUTHENTICATED": UnauthenticatedError,
    "PERMISSION_DENIED": PermissionDeniedError,
    "QUEUE_FULL": ResourceExhaustedError,
    "QUOTA_EXCEEDED": ResourceExhaustedError,
    "DRAINING": UnavailableError,
    "ENGINE_FAILED": UnavailableError,
    "AUDIT_BLOCKED": UnavailableError,
    "ISSUER_UNAVAILABLE": UnavailableError,
}


def from_call(code: StatusCode, message: str, reason: str) -> Error:
    if code in _RESETS and reason in _EARLY_REFUSALS:
        return _EARLY_REFUSALS[reason]("the server refused the call through a proxy", reason)
    if code in _RESETS and not reason:
        cause = f"a proxy or a stopping server cut the call off with {code.name}"
        return UnavailableError(f"{cause}: {message}", "CALL_RESET")
    return from_status(code.value[0], message, reason)


def closed() -> ClosedError:
    return ClosedError("the client is closed", "CLIENT_CLOSED")
