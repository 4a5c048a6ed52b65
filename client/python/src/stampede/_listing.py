"""What a server has: its keys, engines and limits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from stampede._errors import Error
from stampede._keys import Key, key_from
from stampede._pending import Pending
from stampede._replicas import Replicas
from stampede._retry import Retries, is_setback
from stampede.v1 import signer_pb2 as pb


@dataclass(frozen=True)
class Engine:
    kind: str  # gpu or cpu.
    device: str
    arithmetic: str


@dataclass(frozen=True)
class Limits:
    max_batch_items: int
    max_request_bytes: int
    max_reply_bytes: int
    max_message_bytes: int  # Of a message or a label.
    max_queue_items: int  # Of RSA-2048.


@dataclass(frozen=True)
class ServerInfo:
    version: str
    engines: tuple[Engine, ...]
    limits: Limits


async def server_info(replicas: Replicas, pending: Pending[ServerInfo]) -> ServerInfo:
    info = pb.GetServerInfoResponse.FromString(await _ask(replicas, "GetServerInfo", b"", pending))
    return ServerInfo(
        version=info.version,
        engines=tuple(Engine(each.kind, each.device, each.arithmetic) for each in info.engines),
        limits=Limits(
            max_batch_items=info.limits.max_batch_items,
            max_request_bytes=info.limits.max_request_bytes,
            max_reply_bytes=info.limits.max_reply_bytes,
            max_message_bytes=info.limits.max_message_bytes,
            max_queue_items=info.limits.max_queue_items,
        ),
    )


async def list_keys(replicas: Replicas, pending: Pending[list[Key]]) -> list[Key]:
    keys: list[Key] = []
    token = ""
    while True:
        request = pb.ListKeysRequest(page_token=token).SerializeToString()
        page = pb.ListKeysResponse.FromString(await _ask(replicas, "ListKeys", request, pending))
        keys += map(key_from, page.keys)
        if not (token := page.next_page_token):
            return keys


async def _ask(replicas: Replicas, method: str, request: bytes, pending: Pending[Any]) -> bytes:
    """Makes a call that any replica can answer, with retries."""
    retries = Retries()
    address = None
    pending.setback = None
    while pending.remaining() > 0:
        address = replicas.pick(address)
        try:
            return (await address.call(method, request, pending.deadline)).body
        except Error as error:
            if not retries.allows(error, pending.deadline):
                raise
            if is_setback(error):
                pending.setback = error
        await retries.pause()
    raise pending.expiry()
