"""The real server, with the arguments, mounts and probes that the chart renders."""

import json
import shutil

import pytest
import transit
import yaml
from support import (
    Daemon,
    assert_signs,
    attempt,
    get,
    make_certificate,
    pod_of,
    render,
    run,
    serving_addresses,
)

pytestmark = pytest.mark.usefixtures("private_network")

CALLER = "spiffe://example.org/issuer"


@pytest.fixture(scope="module")
def secrets(tmp_path_factory, client):
    """A folder for each Secret, as docs/deployment.md creates them, and one for the caller."""
    root = tmp_path_factory.mktemp("secrets")
    for name in ("stampede-tls", "stampede-client-ca", "stampede-access", "caller"):
        (root / name).mkdir()
    run(client, "keygen", "jwt", "--keys", root / "stampede-keys")
    run(client, "keygen", "other", "--keys", root / "more-keys")
    make_certificate(root / "stampede-tls", "tls", "IP:127.0.0.1")
    certificate, _ = make_certificate(root / "caller", "caller", f"URI:{CALLER}")
    shutil.copy(certificate, root / "stampede-client-ca/ca.crt")
    token_hash = yaml.safe_load(run(client, "token", root / "caller/token"))
    rule = {"identity": CALLER, "keys": ["*"], "operations": ["sign", "get"]}
    access = {"rules": [rule, rule | {"identity": "pipeline"} | token_hash]}
    (root / "stampede-access/access.yaml").write_text(json.dumps(access))
    return root


@pytest.fixture
def command_of(secrets, server_program, tmp_path):
    """Lays out a pod's volumes under tmp_path as the kubelet does, and returns its command."""

    def command(pod):
        (container,) = pod["containers"]
        names = {volume["name"]: volume["secret"]["secretName"] for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            folder = tmp_path / mount["mountPath"].lstrip("/")
            shutil.copytree(secrets / names[mount["name"]], folder / "..version")
            (folder / "..data").symlink_to("..version")
            for file in (folder / "..data").iterdir():
                (folder / file.name).symlink_to(f"..data/{file.name}")
        return [server_program, *(a.replace("=/", f"={tmp_path}/") for a in container["args"])]

    return command


def address_of(pod, port_name):
    ports = {each["name"]: each["containerPort"] for each in pod["containers"][0]["ports"]}
    return f"127.0.0.1:{ports[port_name]}"


def probe(pod, kind):
    request = pod["containers"][0][f"{kind}Probe"]["httpGet"]
    return get(address_of(pod, request["port"]), request["path"])[0]


def test_serves_mutual_tls_by_default(command_of, secrets, client, tmp_path):
    pod = pod_of(render(engine="cpu"))
    with Daemon(*command_of(pod)) as server:
        server.wait_until(lambda: probe(pod, "startup") == 200)
        assert probe(pod, "readiness") == probe(pod, "liveness") == 200
        flags = [f"--server={address_of(pod, 'grpc')}", f"--tls-ca={secrets}/stampede-tls/tls.crt"]
        assert "certificate" in attempt(client, "keys", *flags).stderr
        flags += [f"--tls-cert={secrets}/caller/caller.crt"]
        flags += [f"--tls-key={secrets}/caller/caller.key"]
        assert_signs(client, "jwt", tmp_path, *flags)


def test_serves_tokens_and_several_key_secrets(command_of, secrets, client, tmp_path):
    names = {"keys": ["stampede-keys", "more-keys"], "clientCa": ""}
    with Daemon(*command_of(pod_of(render(engine="cpu", secrets=names)))) as server:
        grpc, _ = serving_addresses(server)
        flags = [f"--server={grpc}", f"--tls-ca={secrets}/stampede-tls/tls.crt"]
        for key in ("jwt", "other"):
            assert_signs(client, key, tmp_path, *flags, f"--token-file={secrets}/caller/token")


def test_vault_port_has_the_same_tls_and_access_rules(command_of, secrets, tmp_path):
    pod = pod_of(render(engine="cpu", vault={"enabled": True, "mount": "signing"}))
    address, authority = address_of(pod, "vault"), secrets / "stampede-tls/tls.crt"
    token = (secrets / "caller/token").read_text().strip()
    certificate = (secrets / "caller/caller.crt", secrets / "caller/caller.key")
    with Daemon(*command_of(pod)) as server:
        server.wait_until(lambda: probe(pod, "readiness") == 200)
        for identity in ({"token": token}, {"certificate": certificate}):
            caller = transit.Caller(address, authority, mount="signing", **identity)
            caller.assert_signs("jwt", tmp_path)
        assert transit.Caller(address, authority, mount="signing").call("keys/jwt")[0] == 403
        assert get(address, "/v1/sys/health")[0] == 0


def test_draining_pod_is_unready_but_alive_and_signing(command_of, client, tmp_path):
    pod = pod_of(render(engine="cpu", insecure=True, drainSeconds=600, vault={"enabled": True}))
    with Daemon(*command_of(pod)) as server:
        server.wait_until(lambda: probe(pod, "readiness") == 200)
        server.process.terminate()
        server.wait_until(lambda: probe(pod, "readiness") == 503)
        assert probe(pod, "liveness") == 200
        assert_signs(client, "jwt", tmp_path, f"--server={address_of(pod, 'grpc')}")
        transit.Caller(address_of(pod, "vault")).assert_signs("jwt", tmp_path)


@pytest.mark.parametrize("values", [{}, {"engine": "auto"}], ids=["default", "auto"])
def test_pod_without_its_gpu_exits_and_says_why(command_of, values):
    result = attempt(*command_of(pod_of(render(**values))))
    assert result.returncode == 1
    assert "GPU" in result.stderr.splitlines()[-1]
