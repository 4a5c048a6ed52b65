"""A real kube-apiserver moves its service-account key into Stampede, and follows a rotation."""

import base64
import contextlib
import json
import tempfile
from pathlib import Path

import pytest
from cluster import Cluster, key_file_flags
from support import ANY_LOOPBACK_PORTS, Daemon, attempt, run, serving_addresses


def decode(part):
    return base64.urlsafe_b64decode(part + "==")


def kid_of(token):
    return json.loads(decode(token.split(".")[0]))["kid"]


def passes(cluster, token):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview"}
    review["spec"] = {"token": token}
    reply = run(*cluster.kubectl, "create", "--filename=-", "-ojson", input=json.dumps(review))
    user = json.loads(reply)["status"]["user"]
    return user.get("username") == "system:serviceaccount:default:robot"


def published(cluster):
    keys = json.loads(run(*cluster.kubectl, "get", "--raw=/openid/v1/jwks"))["keys"]
    return {key["kid"] for key in keys}


def openssl_verifies(token, key):
    signed, signature = token.rsplit(".", 1)
    Path("signature").write_bytes(decode(signature))
    command = ("openssl", "dgst", "-sha256", "-prverify", key, "-signature", "signature")
    return attempt(*command, input=signed).returncode == 0


@pytest.fixture
def stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        yield stack


def test_tokens_pass_through_a_move_and_a_rotation(stack, client, server_program, tmp_path):
    cluster = stack.enter_context(Cluster(tmp_path))
    run("openssl", "genrsa", "-traditional", "-out", "sa.key", "2048")
    with cluster.api_server(*key_file_flags("sa.key")):
        run(*cluster.kubectl, "create", "serviceaccount", "robot")
        from_the_file = cluster.token("robot")

    # The move.
    run(client, "import", "sa", "sa.key", "--keys=keys")
    flags = ("--keys=keys", "--engine=cpu", *ANY_LOOPBACK_PORTS)
    server = stack.enter_context(Daemon(server_program, *flags))
    # A socket's path must be short.
    socket = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")) + "/agent.sock"
    flags = (f"--server={serving_addresses(server)[0]}", f"--listen=unix:{socket}")
    agent = stack.enter_context(Daemon(client, "agent", *flags, "--kubernetes-key=sa"))
    agent.wait_until(lambda: "Serving on" in agent.log())
    api = stack.enter_context(cluster.api_server(f"--service-account-signing-endpoint={socket}"))
    first = cluster.token("robot")
    assert kid_of(first) == kid_of(from_the_file)
    assert openssl_verifies(first, "sa.key")
    assert passes(cluster, from_the_file) and passes(cluster, first)

    # Version 2 is published, and does not sign yet.
    run(client, "keygen", "sa", "--keys=keys")
    api.wait_until(lambda: len(published(cluster)) == 2)
    assert kid_of(cluster.token("robot")) == kid_of(first)

    # It is promoted.
    Path("keys/sa.yaml").write_text("primary: 2")
    api.wait_until(lambda: kid_of(cluster.token("robot")) != kid_of(first))
    second = cluster.token("robot")
    assert openssl_verifies(second, "keys/sa.v2.pem") and not openssl_verifies(second, "sa.key")
    assert passes(cluster, first) and passes(cluster, second)

    # Version 1 is disabled.
    Path("keys/sa.yaml").write_text("{primary: 2, disabled: [1]}")
    api.wait_until(lambda: not passes(cluster, first) and not passes(cluster, from_the_file))
    assert published(cluster) == {kid_of(second)}
    assert passes(cluster, second)

    # Reviews need no signer.
    third = cluster.token("robot")
    assert agent.stop() == 0
    assert passes(cluster, third)
    assert attempt(*cluster.kubectl, "create", "token", "robot").returncode != 0
