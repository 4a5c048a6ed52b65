"""The local OpenSSL may refuse these first, so they are put to the client's own check."""

import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from certificates import issue
from stampede._certificate import is_presentable


@pytest.mark.parametrize(
    ("chain", "presentable"),
    [
        ("leaf middle root", True),
        ("leaf sha1-root", True),
        ("leaf sha1-middle", False),
        ("leaf short", False),
        ("short", False),
    ],
)
def test_a_chain_is_presentable_only_if_a_server_would_find_it_strong(tmp_path, chain, presentable):
    root_key = issue(tmp_path, "root")
    issue(tmp_path, "leaf", root_key=root_key)
    issue(tmp_path, "middle", root_key=root_key)
    issue(tmp_path, "short", root_key=root_key, key=rsa.generate_private_key(65537, 1024))
    for name in "root", "middle":  # cryptography will not sign with SHA-1.
        command = (
            f"openssl req -config /dev/null -x509 -sha1 -subj /CN={name} -key {name}.key"
            f" -CA root.crt -CAkey root.key -out sha1-{name}.crt"
        )
        subprocess.check_call(command.split(), cwd=tmp_path)

    pem = b"".join((tmp_path / f"{name}.crt").read_bytes() for name in chain.split())
    assert is_presentable(pem) == presentable
