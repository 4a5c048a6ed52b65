"""`audit: each` through every protocol, and request IDs."""

import base64
import contextlib
import fcntl
import json
import os
import re
import uuid

import pytest
from audited import (
    add_to_policy,
    allow,
    call,
    lines,
    post,
    public_key,
    replace,
    rule,
    sha256,
    signing,
    start,
    stop,
    token_of,
)
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from recipes import add_programs, write
from rig import MODULE, eventually
from stubs import connect, pb

OAEP = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
SECRET = b"a plaintext that no log may hold"


def serve(rig, **purposes):
    for name, purpose in purposes.items():
        rig.keygen(name, f"--purpose={purpose}")
        add_to_policy(rig, name, "audit: each")
    return start(rig, allow(rig, rule("app")))


def receipts(rig, request_id):
    return lines(rig, "operation", request_id=request_id, identity="app")


def test_each_grpc_operation_has_its_line_by_the_time_of_its_reply(rig):
    serve(rig, ca="sign", box="decrypt", mint="blind_sign")
    stub = connect(rig.server_address)
    sealed, blinded = public_key(rig, "box").encrypt(SECRET, OAEP), bytes(255) + b"\2"
    opening = pb.DecryptRequest(
        key="box", padding=pb.PADDING_OAEP, hash=pb.HASH_SHA256, ciphertext=sealed
    )
    blinding = pb.BlindSignRequest(key="mint", blinded_message=blinded)
    signed = {"digest": sha256(b"hello"), "hash": "sha256", "padding": "pkcs1v15"}

    for method, request, operation, fields in [
        (stub.Sign, signing("ca"), "sign", signed),
        (stub.Decrypt, opening, "decrypt", {"input_sha256": sha256(sealed)}),
        (stub.BlindSign, blinding, "blind_sign", {"input_sha256": sha256(blinded)}),
    ]:
        response, trailers = call(method, request, "app")
        (line,) = receipts(rig, trailers["stampede-request-id"])
        kid = call(stub.GetKey, pb.GetKeyRequest(key=request.key), "app")[0].key.versions[0].kid
        fields |= {"operation": operation, "key": request.key, "kid": kid, "outcome": "OK"}
        assert line.items() >= fields.items()
        assert line["version"] == response.key_version == 1
        assert line["peer"]
    log = (rig.folder / "audit.jsonl").read_text()
    assert not any(text in log for text in (SECRET.decode(), SECRET.hex(), token_of("app")))


def test_a_batch_has_a_line_for_each_audited_item_and_counts_for_the_rest(rig):
    rig.keygen("plain")
    server = serve(rig, ca="sign")
    items = [signing("ca", b"1"), signing("plain"), signing("ca", b"2", key_version=9)]
    items += [signing("ca", b"3", kid="another"), signing("absent"), pb.SignRequest(key="ca")]
    batch = pb.BatchSignRequest(requests=items)

    response, trailers = call(connect(rig.server_address).BatchSign, batch, "app")
    stop(server)

    assert [bool(each.signature) for each in response.results] == [True] * 2 + [False] * 4
    found = receipts(rig, trailers["stampede-request-id"])
    assert [(line["digest"], line["outcome"]) for line in found] == [
        (sha256(b"1"), "OK"),
        (sha256(b"2"), "VERSION_NOT_FOUND"),
        (sha256(b"3"), "KID_MISMATCH"),
    ]
    assert [(line["key"], line["ok"]) for line in lines(rig, "usage")] == [("plain", 1)]


def test_vaults_port_gives_the_id_of_its_receipt(rig):
    serve(rig, ca="sign", box="decrypt")
    sealed = public_key(rig, "box").encrypt(SECRET, OAEP)
    ciphertext = "vault:v1:" + base64.b64encode(sealed).decode()

    for route, body, field, hashed in [
        ("sign/ca", {"input": "aGk="}, "digest", b"hi"),
        ("decrypt/box", {"ciphertext": ciphertext}, "input_sha256", sealed),
        ("rewrap/box", {"ciphertext": ciphertext}, "input_sha256", sealed),
    ]:
        status, headers, answer = post(rig, route, body, "app")
        assert (status, headers["X-Request-Id"]) == (200, answer["request_id"])
        (line,) = receipts(rig, answer["request_id"])
        assert (line[field], line["outcome"]) == (sha256(hashed), "OK")


def test_the_agent_gives_the_ids_of_its_callers_receipts(rig):
    serve(rig, ca="sign")
    replace(rig.folder / "token", token_of("app"))
    rig.start_agent("--token-file=token")
    stub = connect(rig.agent_address)

    (line,) = receipts(rig, call(stub.Sign, signing("ca"))[1]["stampede-request-id"])
    assert line["digest"] == sha256(b"hello")

    _, ended = stub.BatchSign.with_call(pb.BatchSignRequest(requests=[signing("ca")] * 1100))
    (ids,) = (value for name, value in ended.trailing_metadata() if name == "stampede-request-id")
    assert sum(len(receipts(rig, each)) for each in ids.split(",")) == 1100


def test_pkcs11_operations_have_receipts_under_the_agents_identity(rig):
    add_programs(rig)
    serve(rig, ca="sign", box="decrypt")
    write(rig, "token", token_of("app"))
    rig.start_agent("--token-file=token")
    sealed = public_key(rig, "box").encrypt(SECRET, OAEP)
    (rig.folder / "sealed").write_bytes(sealed)
    write(rig, "message", "hello")
    engine = ["-engine", "pkcs11", "-keyform", "engine"]
    rig.variables["PKCS11_MODULE_PATH"] = str(MODULE)

    rig.run("openssl", "dgst", *engine, "-sign", "pkcs11:object=ca", "-out", "sig", "message")
    oaep = ["-pkeyopt", "rsa_padding_mode:oaep", "-pkeyopt", "rsa_oaep_md:sha256"]
    key = ["-inkey", "pkcs11:object=box;type=private"]
    opened = rig.run("openssl", "pkeyutl", "-decrypt", *engine, *key, *oaep, "-in", "sealed")

    assert opened == SECRET.decode()
    first, second = lines(rig, "operation", identity="app", outcome="OK")
    assert (first["digest"], second["input_sha256"]) == (sha256(b"hello"), sha256(sealed))


def test_errors_carry_request_ids_too(rig):
    serve(rig, ca="sign")
    stub = connect(rig.server_address)

    ids = [
        call(stub.Sign, signing("absent"), "app")[1]["stampede-request-id"],
        call(stub.Sign, signing("ca"), "stranger")[1]["stampede-request-id"],
        call(stub.ListKeys, pb.ListKeysRequest(), "app")[1]["stampede-request-id"],
        post(rig, "sign/absent", {"input": "aGk="}, "app")[1]["X-Request-Id"],
        post(rig, "sign/ca", {"input": "aGk="}, "stranger")[1]["X-Request-Id"],
        post(rig, "keys/ca/rotate", {}, "app")[1]["X-Request-Id"],
        post(rig, "unknown", {}, "app")[1]["X-Request-Id"],
    ]
    for caller in "app", "stranger":  # An item's error, and a call's.
        replace(rig.folder / "token", token_of(caller))
        flags = f"--server={rig.server_address}", "--token-file=token"
        error = rig.attempt("stampede", "decrypt", "ca", "token", *flags).stderr
        ids.append(re.fullmatch(r"stampede: request (\S+): .* \([A-Z_]+\)\n", error)[1])
    rig.start_agent("--token-file=token")
    agent = connect(rig.agent_address)
    ids.append(call(agent.Sign, signing("ca"))[1]["stampede-request-id"])
    looked_up = pb.EncryptRequest(key="ca", padding=pb.PADDING_OAEP, hash=pb.HASH_SHA256)
    ids.append(call(agent.Encrypt, looked_up)[1]["stampede-request-id"])

    assert len({uuid.UUID(each) for each in ids}) == len(ids)


def test_a_result_is_withheld_while_standard_output_is_stalled(rig):
    rig.keygen("ca")
    rig.keygen("plain")
    add_to_policy(rig, "ca", "audit: each")
    os.mkfifo(rig.folder / "pipe")
    with open(rig.folder / "pipe", "r+b", buffering=0) as pipe:
        os.set_blocking(pipe.fileno(), False)
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        start(rig, log="pipe")
        stub = connect(rig.server_address)
        overflowing = pb.BatchSignRequest(requests=[signing("ca")] * 40)

        response, trailers = call(stub.BatchSign, overflowing)
        assert (response, trailers["stampede-reason"]) == (None, "AUDIT_BLOCKED")
        slow = f"Slow call {trailers['stampede-request-id']}: BatchSign"
        eventually(lambda: slow in rig.log("server"))
        assert stub.Sign(signing("plain")).signature

        taken = bytearray()

        def has_caught_up():
            with contextlib.suppress(BlockingIOError):
                taken.extend(os.read(pipe.fileno(), 1 << 16))
            return b'"plain","ok"' in taken

        eventually(has_caught_up)
        assert stub.Sign(signing("ca")).signature
    # The lines come late, and so overstate what was received.
    assert taken.count(trailers["stampede-request-id"].encode()) == 40


@pytest.mark.parametrize("value", ["always", "true", "[each]", ""])
def test_a_wrong_way_to_audit_is_named(rig, value):
    rig.keygen("ca")
    add_to_policy(rig, "ca", f"audit: {value}")

    done = rig.attempt("stampede-server", "--check", "--keys=keys")

    assert done.returncode == 1
    assert "ca.yaml" in done.stderr
    assert "audit" in done.stderr


def test_each_line_has_the_hash_of_the_one_before(rig):
    server = serve(rig, ca="sign")
    call(connect(rig.server_address).Sign, signing("ca"), "app")
    stop(server)

    raw = (rig.folder / "audit.jsonl").read_bytes().splitlines()

    assert [json.loads(line).get("prev") for line in raw] == [None, *map(sha256, raw[:-1])]
