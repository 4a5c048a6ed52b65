"""Both servers hold the keys `sig` and `enc`, of two versions each, moved in as a user would."""

import hashlib
import json

import pytest
import servers
from servers import TOKEN, run


@pytest.fixture(scope="session")
def vault(tmp_path_factory):
    with servers.vault(tmp_path_factory.mktemp("vault")) as server:
        for name in ("sig", "enc"):
            settings = {"type": "rsa-2048", "exportable": True, "allow_plaintext_backup": True}
            server.data("POST", f"keys/{name}", settings)
            server.data("POST", f"keys/{name}/rotate")
        yield server


@pytest.fixture(scope="session")
def flags(vault, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, purpose, read in (
        ("sig", "sign", ["-format=json", "transit/export/signing-key/sig"]),
        ("enc", "decrypt", ["-field=backup", "transit/backup/enc"]),
    ):
        exported = run("vault", "read", *read, **vault.variables())
        where = [f"--keys={folder}/keys", f"--purpose={purpose}"]
        run("stampede", "import", name, *where, stdin=exported)
    with (folder / "keys/enc.yaml").open("a") as policy:
        policy.write("paddings: [oaep, pkcs1v15]\n")

    def rule(identity, token, *operations):
        hashed = {"token_sha256": hashlib.sha256(token.encode()).hexdigest()} if token else {}
        return {"identity": identity, "keys": ["*"], "operations": operations, **hashed}

    rules = [
        rule("admin", TOKEN, "sign", "decrypt", "get"),
        rule("reader", "only-gets", "get"),
        rule("signer", "only-signs", "sign"),
        rule("spiffe://test/client", None, "sign"),
    ]
    (folder / "access.yaml").write_text(json.dumps({"rules": rules}))
    return [f"--keys={folder}/keys", f"--access={folder}/access.yaml"]


@pytest.fixture(scope="session")
def stampede(flags, tmp_path_factory):
    with servers.stampede(tmp_path_factory.mktemp("stampede"), *flags) as server:
        yield server
