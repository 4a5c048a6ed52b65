"""Where the replicas are, and how to prove who is who."""

from __future__ import annotations

import contextlib
import ipaddress
import math
import os
import re
import ssl
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from stampede._wire import MAX_BATCH_BYTES

_UNIX_SCHEMES = ("unix:", "unix-abstract:")
_HOST_AND_PORT = re.compile(r"(?:dns:///|dns:)?(?:\[([^\]]+)\]|([^:/]+))(?::\d+)?")
_TOKEN = re.compile(r"[!-~]{1,4096}")
_REREAD_SECONDS = 10.0

_CHANNEL_OPTIONS: dict[str, int | str] = {
    "grpc.lb_policy_name": "round_robin",
    # The shared pool would hand a forked child its parent's connections.
    "grpc.use_local_subchannel_pool": 1,
    # gRPC resends a call that no server saw, but by default only up to 256 KiB.
    "grpc.per_rpc_retry_buffer_size": 2 * MAX_BATCH_BYTES,
    # A retry policy from DNS would multiply the client's own attempts.
    "grpc.service_config_disable_resolution": 1,
    "grpc.dns_min_time_between_resolutions_ms": 1_000,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 2_000,
    # Despite its name, the time that one attempt to connect may take.
    "grpc.min_reconnect_backoff_ms": 5_000,
    # Finds a replica that vanished without closing its connections.
    "grpc.keepalive_time_ms": 15_000,
    "grpc.keepalive_timeout_ms": 5_000,
    "grpc.http2.ping_timeout_ms": 5_000,
    "grpc.enable_channelz": 0,
}


@dataclass(frozen=True, kw_only=True)
class Tls:
    """Paths of PEM files. They are reread every 10 s, so a renewed certificate applies by itself.

    `ca` defaults to gRPC's public roots. `cert` and an unencrypted `key` identify the caller.
    `server_name` defaults to the address's host, or to localhost for a Unix socket.
    """

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = field(default=None, repr=False)
    server_name: str | None = None


class Endpoint:
    """Validated connection settings. Only `open` touches gRPC, so the rest survives a fork."""

    def __init__(
        self, server: str | Sequence[str], tls: Tls | None, token: str | None, insecure: bool
    ) -> None:
        self.targets = _split(server)
        for target in self.targets:
            if tls is None and not insecure and not _is_local(target):
                raise ValueError(
                    f"{target} is not loopback or a Unix socket, so it needs tls=Tls(...); "
                    "insecure=True sends everything in the clear, a token too"
                )
        self.tls = tls
        self._pems = _read_pems(tls) if tls else None
        self._read_at = time.monotonic()
        self._generation = 0
        self._server_name = tls.server_name if tls else None
        self.metadata = () if token is None else (("authorization", _bearer(token)),)

    def tls_generation(self) -> int:
        """Returns a number that changes when the TLS files do, and outdates open channels."""
        if self.tls and time.monotonic() - self._read_at >= _REREAD_SECONDS:
            self._read_at = time.monotonic()
            # In the middle of a renewal the files may be missing or mismatched. The old ones serve.
            with contextlib.suppress(OSError, ValueError):
                pems = _read_pems(self.tls)
                self._generation += pems != self._pems
                self._pems = pems
        return self._generation

    def suspect_tls_files(self) -> None:
        """Has the next call reread them, since a renewal may mend a rejected handshake."""
        self._read_at = -math.inf

    def open(self, target: str) -> grpc.Channel:
        options = dict(_CHANNEL_OPTIONS)
        if _is_local(target):
            # A proxy's loopback is not ours.
            options["grpc.enable_http_proxy"] = 0
        if self._pems is None:
            return grpc.insecure_channel(target, list(options.items()))
        if self._server_name or target.startswith(_UNIX_SCHEMES):
            options["grpc.ssl_target_name_override"] = self._server_name or "localhost"
        credentials = grpc.ssl_channel_credentials(*self._pems)
        return grpc.secure_channel(target, credentials, list(options.items()))


def _split(server: str | Sequence[str]) -> list[str]:
    targets = []
    for entry in [server] if isinstance(server, str) else server:
        # gRPC's own lists name no one host that a certificate could match.
        addresses = re.sub(r"^ipv[46]:(?:///)?", "", entry).split(",")
        targets += [address.strip() for address in addresses]
    if not targets or not all(targets):
        raise ValueError("server must be one or more addresses, such as 127.0.0.1:50051")
    return targets


def _is_local(target: str) -> bool:
    if target.startswith(_UNIX_SCHEMES):
        return True
    match = _HOST_AND_PORT.fullmatch(target)
    if not match:
        return False
    host: str = match[1] or match[2]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _bearer(token: str) -> str:
    token = token.strip()
    # gRPC would quote a bad header in its error.
    if not _TOKEN.fullmatch(token):
        raise ValueError("token must be one word of 1 to 4,096 printable ASCII characters")
    return f"Bearer {token}"


def _read_pems(tls: Tls) -> tuple[bytes | None, ...]:
    """Returns the roots, key and chain. gRPC would report bad ones only as an outage."""
    if (tls.cert is None) != (tls.key is None):
        raise ValueError("Tls needs both cert and key, or neither")
    paths = (tls.ca, tls.key, tls.cert)
    if any("-----BEGIN" in str(path) for path in paths):
        # The error for a missing file would quote the key.
        raise ValueError("Tls takes the paths of PEM files, not their contents")
    pems = tuple(None if path is None else Path(path).read_bytes() for path in paths)
    checker = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if tls.ca is not None:
            checker.load_verify_locations(tls.ca)
    except ssl.SSLError as error:
        raise ValueError(f"{tls.ca} holds no PEM certificate") from error
    try:
        if tls.cert is not None:
            checker.load_cert_chain(tls.cert, tls.key, password="")
    except ssl.SSLError as error:
        raise ValueError(
            f"{tls.cert} and {tls.key} are not a PEM certificate and its unencrypted key"
        ) from error
    return pems
