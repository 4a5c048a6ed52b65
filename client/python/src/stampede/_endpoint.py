"""Where the replicas are, and how to open a channel to one."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Sequence

import grpc

from stampede._credentials import Credentials, Pems
from stampede._wire import MAX_BATCH_BYTES

_UNIX_SCHEMES = ("unix:", "unix-abstract:")
_HOST_AND_PORT = re.compile(r"(?:dns:///|dns:)?(?:\[([^\]]+)\]|([^:/]+))(?::\d+)?")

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


class Endpoint:
    """Validated connection settings. Only `open` touches gRPC, so the rest survives a fork."""

    def __init__(
        self, server: str | Sequence[str], credentials: Credentials, insecure: bool
    ) -> None:
        self.targets = _split(server)
        for target in self.targets:
            if credentials.tls is None and not insecure and not _is_local(target):
                raise ValueError(
                    f"{target} is not loopback or a Unix socket, so it needs tls=Tls(...); "
                    "insecure=True sends everything in the clear, a token too"
                )
        self.credentials = credentials

    def open(self, target: str, pems: Pems | None) -> grpc.Channel:
        options = dict(_CHANNEL_OPTIONS)
        if _is_local(target):
            # A proxy's loopback is not ours.
            options["grpc.enable_http_proxy"] = 0
        tls = self.credentials.tls
        if tls is None or pems is None:
            return grpc.insecure_channel(target, list(options.items()))
        if tls.server_name or target.startswith(_UNIX_SCHEMES):
            options["grpc.ssl_target_name_override"] = tls.server_name or "localhost"
        credentials = grpc.ssl_channel_credentials(*pems)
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
