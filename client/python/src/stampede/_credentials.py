"""The token and the TLS files, followed as they are renewed."""

from __future__ import annotations

import contextlib
import os
import re
import ssl
import stat
import time
from dataclasses import dataclass, field
from pathlib import Path

from stampede._certificate import is_presentable

_TOKEN = re.compile(r"[!-~]{1,16384}")
_REREAD_SECONDS = 1.0

# The roots, key and chain.
Pems = tuple[bytes | None, ...]


@dataclass(frozen=True, kw_only=True)
class Tls:
    """Paths of PEM files. They are reread each second, so a renewed certificate applies by itself.

    `ca` defaults to gRPC's public roots. `cert` and an unencrypted `key` identify the caller.
    `server_name` defaults to the address's host, or to localhost for a Unix socket.
    """

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = field(default=None, repr=False)
    server_name: str | None = None


@dataclass(frozen=True, repr=False)
class Identity:
    """What one call shows the server."""

    pems: Pems | None
    token: str | None

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.token}"),) if self.token else ()


class Credentials:
    """While a file is unusable, as in the middle of a renewal, what it last held serves.

    Has no lock, so a forked child can keep it. Only the runtime's thread may use it.
    """

    def __init__(
        self, tls: Tls | None, token: str | None, token_file: str | os.PathLike[str] | None
    ) -> None:
        if token is not None and token_file is not None:
            raise ValueError("give token or token_file, not both")
        if token is not None:
            token = _to_token(token, "token")
        elif token_file is not None:
            token = _read_token(token_file)
        self.tls = tls
        self._token_file = token_file
        self._current = Identity(_read_pems(tls, None) if tls else None, token)
        self._from_file = token
        # The token in use before that, until the server refuses it.
        self._previous: str | None = None
        self._read_at = time.monotonic()

    def get(self) -> Identity:
        if time.monotonic() - self._read_at >= _REREAD_SECONDS:
            self.reread()
        return self._current

    def reread(self) -> None:
        self._read_at = time.monotonic()
        # A pipe has given all that it had, and might block.
        if self._token_file is not None and os.path.isfile(self._token_file):
            with contextlib.suppress(OSError, ValueError):
                if (token := _read_token(self._token_file)) != self._from_file:
                    self._previous, self._from_file = self._current.token, token
                    self._current = Identity(self._current.pems, token)
        if self.tls:
            with contextlib.suppress(OSError, ValueError):
                pems = _read_pems(self.tls, self._current.pems)
                _, _, chain = pems
                if pems is not self._current.pems and (chain is None or is_presentable(chain)):
                    self._current = Identity(pems, self._current.token)

    def replace(self, refused: Identity) -> bool:
        """Looks for another identity than one that the server has refused. True if there is one.

        Only the server can tell half a token from a whole one, so if the files have nothing newer,
        the previous token gets its turn again.
        """
        self.reread()
        if self._current == refused:
            if refused.token == self._previous:
                self._previous = None
            self._current = Identity(refused.pems, self._previous or self._from_file)
        return self._current != refused


def _read_token(path: str | os.PathLike[str]) -> str:
    try:
        contents = Path(path).read_bytes()
    except OSError as error:
        # Without the path, which may be a token in the wrong argument.
        raise OSError(error.errno, f"token_file: {error.strerror}") from None
    return _to_token(contents.decode(errors="replace"), f"the token in {path}")


def _to_token(text: str, source: str) -> str:
    token = text.removeprefix("\ufeff").strip()
    # gRPC would quote a bad header in its error.
    if not _TOKEN.fullmatch(token):
        raise ValueError(f"{source} must be one word of 1 to 16,384 printable ASCII characters")
    return token


def _read_tls_file(path: str | os.PathLike[str]) -> bytes:
    # A pipe could not be read again, and might block.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{path} is not a regular file")
    return Path(path).read_bytes()


def _read_pems(tls: Tls, known: Pems | None) -> Pems:
    """Checks all but `known` ones, since gRPC would report bad ones only as an outage."""
    if (tls.cert is None) != (tls.key is None):
        raise ValueError("Tls needs both cert and key, or neither")
    paths = (tls.ca, tls.key, tls.cert)
    if any("-----BEGIN" in str(path) for path in paths):
        # The error for a missing file would quote the key.
        raise ValueError("Tls takes the paths of PEM files, not their contents")
    pems = tuple(None if path is None else _read_tls_file(path) for path in paths)
    if pems == known:
        return known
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
