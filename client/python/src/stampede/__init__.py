"""Clients for Stampede, which signs and decrypts with RSA keys that stay on the server.

client = stampede.Client("127.0.0.1:50051")
signature = client.sign("jwt", b"message", padding="pss", hash="sha256")
"""

from stampede._async_client import AsyncClient, AsyncSigner
from stampede._client import Client, Signer
from stampede._credentials import Tls
from stampede._errors import (
    ClosedError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    ForkError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)
from stampede._keys import Key, KeyVersion
from stampede._listing import Engine, Limits, ServerInfo
from stampede._local import Encrypted
from stampede._private_key import PrivateKey

__all__ = [
    "AsyncClient",
    "AsyncSigner",
    "Client",
    "ClosedError",
    "DeadlineExceededError",
    "Encrypted",
    "Engine",
    "Error",
    "FailedPreconditionError",
    "ForkError",
    "InvalidArgumentError",
    "Key",
    "KeyVersion",
    "Limits",
    "NotFoundError",
    "PermissionDeniedError",
    "PrivateKey",
    "ResourceExhaustedError",
    "ServerInfo",
    "Signer",
    "Tls",
    "UnauthenticatedError",
    "UnavailableError",
]
