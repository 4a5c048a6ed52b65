"""The times and bounds that all three clients share."""

import asyncio
import math
import time
from collections.abc import Callable
from types import SimpleNamespace

import pytest

import stampede
from local_keys import FIRST, SECOND
from servers import PATIENCE, Relay, Server, change
from stampede._retry import Retries


def pauses(errors: list[stampede.Error], monkeypatch: pytest.MonkeyPatch) -> list[float]:
    """Returns the pause after each error, until one is final."""
    taken: list[float] = []

    async def note(seconds: float) -> None:
        taken.append(seconds)

    monkeypatch.setattr("stampede._retry.asyncio", SimpleNamespace(sleep=note))
    retries = Retries()
    for error in errors:
        if not retries.allows(error, math.inf):
            break
        asyncio.run(retries.pause())
    return taken


def test_the_back_off_doubles_from_10_to_640_ms(monkeypatch: pytest.MonkeyPatch) -> None:
    taken = pauses([stampede.UnavailableError("")] * 9, monkeypatch)
    for seconds, ceiling in zip(taken, (10, 20, 40, 80, 160, 320, 640, 640, 640), strict=True):
        assert ceiling / 2 <= seconds * 1000 <= ceiling


def test_only_a_run_of_seven_rejections_is_final(monkeypatch: pytest.MonkeyPatch) -> None:
    rejection = stampede.UnavailableError("", "HANDSHAKE_FAILED")
    errors = [rejection] * 6 + [stampede.UnavailableError("")] + [rejection] * 20
    assert len(pauses(errors, monkeypatch)) == 6 + 1 + 6


def test_a_promotion_is_seen_once_the_key_is_ten_seconds_old(
    start_server: Callable[..., Server], monkeypatch: pytest.MonkeyPatch
) -> None:
    server = start_server({"jwt.pem": FIRST, "jwt.v2.pem": SECOND, "jwt.yaml": "primary: 1"})
    now = float(int(time.monotonic()))
    monkeypatch.setattr("stampede._keys.time", SimpleNamespace(monotonic=lambda: now))
    with stampede.Client(server.address) as client:
        client.signer("jwt")
        change(server, {"jwt.yaml": "primary: 2"})
        now += 9
        assert client.signer("jwt").version == 1
        now += 1
        assert client.signer("jwt").version == 2


def test_70_000_calls_may_wait(relay: Relay) -> None:
    async def reasons() -> set[str]:
        client = stampede.AsyncClient(relay.address, timeout=PATIENCE)
        calls = [asyncio.ensure_future(client.sign("jwt", b"a")) for _ in range(70_000)]
        await asyncio.sleep(0)  # Each has now been admitted or refused.
        await client.close()
        return {error.reason for error in await asyncio.gather(*calls, return_exceptions=True)}

    relay.open.clear()
    assert asyncio.run(reasons()) == {"CLIENT_CLOSED"}
