"""A token file is followed as it rotates."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import pytest

import stampede
from local_keys import FIRST, expected
from servers import Server, wait_until

Connect = Callable[..., stampede.Client]

# These have a JWT's alphabet. The first may sign, and the second only get.
SIGNER = "eyJ-_." + "s" * 5000 + ".c2ln"
READER = "eyJ-_." + "r" * 5000 + ".c2ln"
REREAD_SECONDS = "stampede._credentials._REREAD_SECONDS"


@pytest.fixture
def guarded(start_server: Callable[..., Server], tmp_path: Path) -> Server:
    signer, reader = (hashlib.sha256(token.encode()).hexdigest() for token in (SIGNER, READER))
    (tmp_path / "access.yaml").write_text(f"""rules:
  - {{identity: signer, token_sha256: '{signer}', keys: [jwt], operations: [sign, get]}}
  - {{identity: reader, token_sha256: '{reader}', keys: [jwt], operations: [get]}}
""")
    return start_server({"jwt.pem": FIRST}, "--access", tmp_path / "access.yaml")


def project(folder: Path, token: str) -> Path:
    """Replaces the token as the kubelet does, and returns its path."""
    data = Path(tempfile.mkdtemp(dir=folder))
    (data / "token").write_bytes(token.encode())
    (folder / "..data_tmp").symlink_to(data)
    (folder / "..data_tmp").rename(folder / "..data")
    if not (folder / "token").is_symlink():
        (folder / "token").symlink_to("..data/token")
    return folder / "token"


def may_sign(client: stampede.Client) -> bool:
    try:
        return client.sign("jwt", b"a") == expected(b"a")
    except stampede.PermissionDeniedError:
        return False


def refusals(server: Server) -> float:
    return server.count("requests_total", 'code="UNAUTHENTICATED"')


def test_a_projected_token_is_followed_without_a_refusal(
    connect: Connect, guarded: Server, tmp_path: Path
) -> None:
    client = connect(guarded.address, token_file=project(tmp_path, READER))
    assert not may_sign(client)
    project(tmp_path, f"\ufeff{SIGNER}\r\n")
    wait_until(lambda: may_sign(client))
    assert refusals(guarded) == 0


@pytest.mark.parametrize("call", [may_sign, lambda client: client.get_key("jwt")])
def test_a_refused_token_is_replaced_within_the_call(
    connect: Connect,
    guarded: Server,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
    call: Callable[[stampede.Client], object],
) -> None:
    monkeypatch.setattr(REREAD_SECONDS, 3600)
    client = connect(guarded.address, token_file=project(tmp_path, "hidden"))
    with pytest.raises(stampede.UnauthenticatedError) as raised:
        call(client)
    assert "hidden" not in repr(raised.value)
    project(tmp_path, SIGNER)
    assert call(client)


def test_an_unusable_file_leaves_the_last_good_token(
    connect: Connect, guarded: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(REREAD_SECONDS, 0)
    file = tmp_path / "token"
    file.write_text(SIGNER)
    client = connect(guarded.address, token_file=file)
    for contents in ("", "two words", READER[:100], READER[:100], READER[:200]):
        file.write_text(contents)
        assert may_sign(client)
    file.unlink()
    assert may_sign(client)
    os.mkfifo(file)
    assert may_sign(client)
    file.unlink()
    file.write_text(READER)
    assert not may_sign(client)


def test_a_refusal_is_retried_once_and_a_refused_token_is_not_kept(
    connect: Connect, guarded: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(REREAD_SECONDS, 0)
    client = connect(guarded.address, token_file=project(tmp_path, "old"))
    project(tmp_path, "new")
    for _ in range(2):
        with pytest.raises(stampede.UnauthenticatedError):
            client.sign("jwt", b"a")
    assert wait_until(lambda: (count := refusals(guarded)) >= 3 and count) == 3


def test_a_token_may_have_16_kib(tmp_path: Path) -> None:
    stampede.Client(token_file=project(tmp_path, "x" * 16384 + "\n")).close()
    with pytest.raises(ValueError, match="16,384"):
        stampede.Client(token_file=project(tmp_path, "x" * 16385))


def test_bad_settings_are_named_and_no_token_is_quoted(tmp_path: Path) -> None:
    (tmp_path / "utf16").write_text("hidden", encoding="utf-16")
    for options, words in (
        ({"token": "hidden", "token_file": tmp_path / "utf16"}, "not both"),
        ({"token_file": tmp_path / "utf16"}, "utf16 must be one word"),
        ({"token_file": tmp_path / "hidden"}, "token_file: No such file"),
    ):
        with pytest.raises((ValueError, FileNotFoundError), match=words) as raised:
            stampede.Client(**options)
        assert "hidden" not in str(raised.value)
