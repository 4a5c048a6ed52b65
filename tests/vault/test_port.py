"""Who may call, what is refused, and how the port starts and stops."""

import concurrent.futures
import contextlib
import http.client
import json
import re
import socket
import ssl
import subprocess

import pytest
import servers
from servers import TOKEN, b64, eventually, run

SIGN = {"input": b64(b"hi")}
CIPHERTEXT = {"ciphertext": "vault:v1:" + b64(bytes(256))}


def opened(server, head):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(head.replace("\n", "\r\n").encode())
    return connection


def status_of(connection):
    with connection, connection.makefile("rb") as reply:
        return int(reply.readline().split()[1])


@pytest.mark.parametrize(
    "token, verb, path, body, status",
    [
        (None, "POST", "sign/sig", SIGN, 403),
        ("unknown", "GET", "/v1/auth/token/lookup-self", None, 403),
        ("only-signs", "GET", "/v1/auth/token/lookup-self", None, 200),
        ("only-signs", "POST", "sign/sig", SIGN, 200),
        ("only-signs", "GET", "keys/sig", None, 403),
        ("only-signs", "GET", "keys/absent", None, 403),
        ("only-signs", "LIST", "keys", None, 404),
        ("only-signs", "POST", "encrypt/enc", {"plaintext": ""}, 403),
        ("only-gets", "POST", "encrypt/enc", {"plaintext": ""}, 200),
        ("only-gets", "POST", "sign/sig", {"batch_input": [{"input": "!"}, SIGN]}, 403),
        ("only-gets", "POST", "decrypt/enc", CIPHERTEXT, 403),
        ("only-gets", "POST", "rewrap/enc", CIPHERTEXT, 403),
        (None, "HEAD", "/v1/sys/health", None, 200),
    ],
)
def test_access_rules_apply(stampede, token, verb, path, body, status):
    assert stampede.call(verb, path, body, token=token)[0] == status


def test_a_bearer_token_serves_and_its_use_is_audited(stampede):
    bearer = {"Authorization": "Bearer only-signs"}
    assert stampede.call("POST", "sign/sig", SIGN, token=None, headers=bearer)[0] == 200
    eventually(lambda: '"identity":"signer","operation":"sign"' in stampede.log.read_text())
    assert "only-signs" not in stampede.log.read_text()


@pytest.mark.parametrize(
    "verb, path, body, headers, status, words",
    [
        ("POST", "sign/enc", SIGN, {}, 400, "purpose decrypt"),
        ("POST", "decrypt/sig", CIPHERTEXT, {}, 400, "purpose sign"),
        ("POST", "encrypt/sig", {"plaintext": ""}, {}, 400, "purpose sign"),
        ("POST", "sign/sig/sha1", SIGN, {}, 400, "policy"),
        ("POST", "sign/sig/sha3-256", SIGN, {}, 400, "hash_algorithm"),
        ("POST", "keys/new", {"type": "ed25519"}, {}, 405, "stampede keygen"),
        ("POST", "keys/sig/rotate", None, {}, 405, "stampede keygen"),
        ("DELETE", "keys/sig", None, {}, 405, "key folder"),
        ("GET", "export/signing-key/sig", None, {}, 400, "never leave"),
        ("GET", "backup/sig", None, {}, 400, "never leave"),
        ("GET", "/v1/secret/data/x", None, {}, 404, "keep Vault"),
        ("POST", "sign/sig", SIGN, {"Origin": "http://page.test"}, 403, "browsers"),
        ("POST", "sign/sig", SIGN, {"X-Vault-Wrap-TTL": "60"}, 400, "wrapped"),
        ("POST", "sign/sig", SIGN, {"X-Long": "x" * 40_000}, 431, "32 KiB"),
        ("POST", "sign/sig", {"batch_input": [SIGN] * 4097}, {}, 400, "4096"),
        ("POST", "sign/sig", {"input": "A" * (4 << 20)}, {}, 413, "4 MiB"),
        ("POST", "sign/sig", [b"x" * (1 << 20)] * 5, {}, 413, "4 MiB"),
        ("POST", "sign/sig", '{"input":"aGk=",}', {}, 400, "JSON"),
        ("POST", "sign/sig", '{/**/"input":"aGk="}', {}, 400, "JSON"),
        ("POST", "sign/sig", "[" * 1000, {}, 400, "JSON"),
        ("POST", "sign/sig", {"x": [[0]] * 40_000}, {}, 400, "65536"),
        ("POST", "sign/sig", SIGN, {"Transfer-Encoding": "gzip"}, 400, "Transfer-Encoding"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_its_cause(stampede, verb, path, body, headers, status, words):
    in_chunks = isinstance(body, list)
    got, answer = stampede.call(verb, path, iter(body) if in_chunks else body, headers=headers)
    assert got == status
    assert words in answer["errors"][0]


def test_a_stranger_is_refused_before_its_body(stampede):
    head = "POST /v1/transit/sign/sig HTTP/1.1\nContent-Length: 1000\n"
    assert status_of(opened(stampede, head + "\n")) == 403
    known = f"X-Vault-Token: {TOKEN}\nExpect: 100-continue\n\n"
    assert status_of(opened(stampede, head + known)) == 100
    assert status_of(opened(stampede, "\x16\x03 not HTTP\n\n")) == 400


def test_silent_and_slow_clients_hold_nobody_up(stampede):
    slow = "POST /v1/transit/sign/sig HTTP/1.1\nX-Vault-Token: only-signs\nContent-Length: 9\n\n{"
    with contextlib.ExitStack() as stack:
        for head in ("", "POST /v1/tra", slow) * 50:
            stack.enter_context(opened(stampede, head))
        assert stampede.call("POST", "sign/sig", SIGN)[0] == 200


def test_one_source_address_may_call_both_ports(flags, tmp_path):
    def connect(port, source):
        connection = stack.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        connection.bind(source)
        connection.connect(("127.0.0.1", port))
        return connection

    with servers.stampede(tmp_path, flags[0]) as server, contextlib.ExitStack() as stack:
        client = http.client.HTTPConnection("127.0.0.1", server.port)
        client.sock = connect(server.port, ("127.0.0.1", 0))
        grpc_port = int(re.search(r"gRPC on \S+:(\d+)", server.log.read_text())[1])
        client.request("LIST", "/v1/transit/keys")
        assert client.getresponse().read()
        assert connect(grpc_port, client.sock.getsockname()).recv(1)  # Its settings.
        client.request("LIST", "/v1/transit/keys")
        assert client.getresponse().status == 200


def test_many_callers_keep_their_connections_and_get_their_own_answers(stampede):
    def call(number):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", stampede.port)) as client:

            def post(path, body):
                client.request("POST", f"/v1/transit/{path}", json.dumps(body), headers)
                reply = client.getresponse()
                assert not reply.will_close
                return json.loads(reply.read())["data"]

            headers = {"X-Vault-Token": TOKEN}
            for turn in range(20):
                plaintext = {"plaintext": b64(f"{number} {turn}".encode())}
                assert post("decrypt/enc", post("encrypt/enc", plaintext)) == plaintext

    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        list(pool.map(call, range(16)))


def test_a_full_queue_is_429_and_sigterm_lets_its_batch_finish(flags, tmp_path):
    with servers.stampede(tmp_path, *flags, "--max-queue=10") as server, opened(server, ""):
        client = http.client.HTTPConnection("127.0.0.1", server.port)
        body = json.dumps({"batch_input": [SIGN] * 2000})
        client.request("POST", "/v1/transit/sign/sig", body, {"X-Vault-Token": TOKEN})
        eventually(lambda: server.call("POST", "sign/sig", SIGN)[0] == 429)
        server.process.terminate()
        assert len(json.load(client.getresponse())["data"]["batch_results"]) == 2000
        assert server.process.wait() == 0


def test_a_flood_of_verifications_holds_up_no_signature_and_a_drain_answers_it(flags, tmp_path):
    with servers.stampede(tmp_path, *flags) as server, contextlib.ExitStack() as stack:
        item = SIGN | {"signature": server.data("POST", "sign/sig", SIGN)["signature"]}
        body = json.dumps({"batch_input": [item] * 4096})
        clients = []

        def is_refused():
            clients.append(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60))
            stack.callback(clients[-1].close)
            clients[-1].request("POST", "/v1/transit/verify/sig", body, {"X-Vault-Token": TOKEN})
            # A body that parses would wait behind the flood, and so keep it from growing.
            return server.call("POST", "verify/sig", "{")[0] == 429

        assert any(is_refused() for _ in range(200))
        assert server.call("POST", "sign/sig", SIGN)[0] == 200
        server.process.terminate()
        statuses = [client.getresponse().status for client in clients]
        assert 200 in statuses and set(statuses) <= {200, 429, 503}


def test_a_stopping_server_closes_each_connection_after_its_reply(flags, tmp_path):
    with servers.stampede(tmp_path, *flags, "--drain-delay=1m") as server:
        server.process.terminate()
        eventually(lambda: server.call("GET", "/v1/sys/health")[0] == 503)
        client = http.client.HTTPConnection("127.0.0.1", server.port)
        client.request("POST", "/v1/transit/sign/sig", json.dumps(SIGN), {"X-Vault-Token": TOKEN})
        with client.getresponse() as reply:
            assert reply.status == 200 and reply.will_close


def test_verifying_does_not_fix_a_keys_purpose(tmp_path):
    run("stampede", "keygen", "bare", f"--keys={tmp_path}/keys")
    with servers.stampede(tmp_path, "--keys=keys") as server:
        junk = SIGN | {"signature": "vault:v1:AAAA"}
        assert server.data("POST", "verify/bare", junk) == {"valid": False}
        (tmp_path / "keys/bare.yaml").write_text("purpose: decrypt\n")
        eventually(lambda: server.call("POST", "encrypt/bare", {"plaintext": ""})[0] == 200)


def test_plaintext_is_not_served_beyond_loopback(flags):
    command = ["stampede-server", "--check", *flags, "--vault-listen=0.0.0.0:8200"]
    refusal = subprocess.run(command, capture_output=True, check=False, text=True)
    assert refusal.returncode == 2
    assert "--vault-listen" in refusal.stderr


def test_without_rules_only_the_servers_user_calls_under_its_mount(flags, tmp_path):
    with servers.stampede(tmp_path, flags[0], "--vault-mount=/team/rsa/") as server:
        assert server.call("POST", "/v1/team/rsa/sign/sig", SIGN, token=None)[0] == 200
        assert server.call("POST", "sign/sig", SIGN)[0] == 404
        talk = rf"exec 3<>/dev/tcp/127.0.0.1/{server.port}; "
        talk += r"printf 'GET /v1/team/rsa/keys/sig HTTP/1.0\r\n\r\n' >&3; cat <&3"
        try:
            other = subprocess.run(
                ["bash", "-c", talk], user=12345, capture_output=True, check=False, cwd="/"
            )
        except PermissionError:
            pytest.skip("only root can call as another user")
        assert b" 403 " in other.stdout


def test_a_client_certificate_is_an_identity(flags, tmp_path):
    def certificate(name, alternative, *signer):
        files = ["-keyout", f"{tmp_path}/{name}.key", "-out", f"{tmp_path}/{name}.crt"]
        names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={alternative}"]
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *files, *names, *signer)

    def sign_as(name):
        context = ssl.create_default_context(cafile=tmp_path / "ca.crt")
        if name:
            context.load_cert_chain(tmp_path / f"{name}.crt", tmp_path / f"{name}.key")
        client = http.client.HTTPSConnection("127.0.0.1", server.port, context=context)
        with contextlib.closing(client):
            client.request("POST", "/v1/transit/sign/sig", json.dumps(SIGN))
            return client.getresponse().status

    by_ca = ["-CA", f"{tmp_path}/ca.crt", "-CAkey", f"{tmp_path}/ca.key"]
    certificate("ca", "DNS:ca.test")
    certificate("server", "IP:127.0.0.1", *by_ca)
    certificate("issuer", "DNS:issuer.test", *by_ca)
    by_issuer = ["-CA", f"{tmp_path}/issuer.crt", "-CAkey", f"{tmp_path}/issuer.key"]
    certificate("client", "URI:spiffe://test/client", *by_issuer)
    certificate("impostor", "URI:spiffe://test/client")
    tls = ["--tls-cert=server.crt", "--tls-key=server.key", "--tls-client-ca=issuer.crt"]
    with servers.stampede(tmp_path, *flags, *tls) as server:
        assert sign_as("client") == 200
        assert sign_as(None) == 403
        with pytest.raises(OSError):
            sign_as("impostor")
        eventually(lambda: "its certificate was refused" in server.log.read_text())
        secure = {"VAULT_ADDR": f"https://127.0.0.1:{server.port}", "VAULT_TOKEN": TOKEN}
        listed = run("vault", "list", "transit/keys", **secure, VAULT_CACERT=f"{tmp_path}/ca.crt")
        assert listed.split()[-2:] == ["enc", "sig"]
