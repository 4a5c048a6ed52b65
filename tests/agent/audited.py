"""A server whose audit log has a file of its own, and callers with tokens."""

import hashlib
import http.client
import json
import re
from pathlib import Path

import grpc
from cryptography.hazmat.primitives import serialization
from stubs import pb


def start(rig, *flags, log="audit.jsonl", **variables):
    where = [f"--keys={rig.keys}", f"--listen={rig.server_address}", "--engine=cpu"]
    where += ["--http-listen=127.0.0.1:0", "--vault-listen=127.0.0.1:0"]
    shell = ["sh", "-c", f'exec stampede-server "$@" >>{log}', "sh"]
    return rig.start("server", *shell, *where, *flags, ready="Serving gRPC", **variables)


def stop(process):
    process.terminate()
    assert process.wait() == 0


def lines(rig, kind, **fields):
    """The audit log's whole lines of that kind which have those fields."""
    parsed = map(json.loads, (rig.folder / "audit.jsonl").read_text().split("\n")[:-1])
    return [line for line in parsed if line.items() >= (fields | {"audit": kind}).items()]


def replace(path: Path, text):
    draft = path.with_name(".draft")
    draft.write_text(text)
    draft.replace(path)


def add_to_policy(rig, name, line):
    policy = rig.keys / f"{name}.yaml"
    replace(policy, (policy.read_text() if policy.exists() else "") + line + "\n")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def token_of(identity):
    return sha256(identity.encode())


def rule(identity, **fields):
    usual = {"keys": ["*"], "operations": ["sign", "decrypt", "blind_sign", "get"]}
    hashed = sha256(token_of(identity).encode())
    return {"identity": identity, "token_sha256": hashed} | usual | fields


def jwt_rule(identity, issuer, subject, audience="stampede", **fields):
    claims = {"issuer": issuer, "audience": audience, "subject": subject}
    hashless = {name: value for name, value in rule(identity).items() if name != "token_sha256"}
    return hashless | {"jwt": claims} | fields


def allow(rig, *rules, issuers=()):
    """Writes the access file, and returns the flag that names it."""
    replace(rig.folder / "access.yaml", json.dumps({"rules": rules, "issuers": issuers}))
    return "--access=access.yaml"


def bearer(identity):
    """A JWT stands for itself."""
    return [("authorization", f"Bearer {identity if '.' in identity else token_of(identity)}")]


def signing(key, message=b"hello", **fields):
    return pb.SignRequest(
        key=key, padding=pb.PADDING_PKCS1_V15, hash=pb.HASH_SHA256, message=message, **fields
    )


def call(method, request, identity=None):
    """Returns the response, which is None for a failure, and the trailers."""
    metadata = bearer(identity) if identity else None
    try:
        response, ended = method.with_call(request, metadata=metadata, timeout=30)
    except grpc.RpcError as error:
        response, ended = None, error
    return response, dict(ended.trailing_metadata() or ())


def post(rig, route, body, identity=None):
    """Returns the status, the headers and the JSON from Vault's port."""
    address = re.search(r"Vault.* on (127.0.0.1:\d+)", rig.log("server"))[1]
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        headers = {"X-Vault-Token": bearer(identity)[0][1].split()[1]} if identity else {}
        connection.request("POST", f"/v1/transit/{route}", json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.headers, json.load(response)
    finally:
        connection.close()


def in_folder(rig, *words):
    """Runs the `stampede` command on the key folder."""
    return rig.run("stampede", *words, f"--keys={rig.keys}")


def public_key(rig, name, version=1):
    pem = in_folder(rig, "keys", name, "--pem", f"--key-version={version}")
    return serialization.load_pem_public_key(pem.encode())


def states(listing):
    """The state of each row of `stampede keys`, by name and version."""
    rows = [row.split() for row in listing.splitlines()[1:]]
    return {(row[0], int(row[2])): row[3] for row in rows}
