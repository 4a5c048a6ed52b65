import ipaddress
import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key

import stampede
from certificates import issue
from local_keys import FIRST, SECOND, expected
from servers import PACKAGE, PROGRAMS, Server


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    root_key = issue(folder, "root")
    hosts = [x509.DNSName("signer.test"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    issue(folder, "server", hosts, root_key)
    issue(folder, "former", [x509.DNSName("former.test")], root_key)
    issue(folder, "caller", [x509.DNSName("caller.test")], root_key)
    token_line = subprocess.check_output(
        [PROGRAMS / "stampede", "token", folder / "token"], text=True
    )
    (folder / "access.yaml").write_text(
        "rules:\n"
        "  - {identity: caller.test, keys: [jwt], operations: [sign, get]}\n"
        f"  - {{identity: pipeline, keys: [releases], operations: [sign], {token_line.strip()}}}\n"
    )
    return folder


@pytest.fixture(scope="module")
def guarded(files):
    server = Server(
        files,
        {"jwt.pem": FIRST, "releases.pem": SECOND},
        *("--tls-cert", files / "server.crt", "--tls-key", files / "server.key"),
        *("--tls-client-ca", files / "root.crt", "--access", files / "access.yaml"),
    )
    yield server.address
    server.stop()


@pytest.mark.parametrize("server_name", [None, "signer.test"])
def test_mutual_tls(connect, guarded, files, server_name):
    tls = stampede.Tls(
        ca=files / "root.crt",
        cert=files / "caller.crt",
        key=files / "caller.key",
        server_name=server_name,
    )
    client = connect(guarded, tls=tls)
    assert client.sign("jwt", b"a") == expected(b"a")
    with pytest.raises(stampede.PermissionDeniedError):
        client.sign("releases", b"a")


def test_a_renewed_certificate_applies_once_its_key_matches(
    connect, guarded, files, tmp_path, monkeypatch
):
    monkeypatch.setattr("stampede._credentials._REREAD_SECONDS", 0)
    cert = shutil.copy(files / "former.crt", tmp_path)
    key = shutil.copy(files / "former.key", tmp_path)
    client = connect(guarded, tls=stampede.Tls(ca=files / "root.crt", cert=cert, key=key))
    for renewed, path in (("caller.crt", cert), ("caller.key", key)):
        with pytest.raises(stampede.PermissionDeniedError):
            client.sign("jwt", b"a")
        shutil.copy(files / renewed, path)
    assert client.sign("jwt", b"a") == expected(b"a")


@pytest.mark.parametrize("fault", ["early", "expired", "short key", "curve", "SHA-1", "pipe"])
def test_a_renewal_that_cannot_serve_leaves_the_last_certificate(
    connect, guarded, files, tmp_path, monkeypatch, fault
):
    monkeypatch.setattr("stampede._credentials._REREAD_SECONDS", 0)
    cert, key = (shutil.copy(files / name, tmp_path) for name in ("caller.crt", "caller.key"))
    client = connect(guarded, tls=stampede.Tls(ca=files / "root.crt", cert=cert, key=key))
    root_key = load_pem_private_key((files / "root.key").read_bytes(), None)
    if fault == "pipe":
        os.remove(key)
        os.mkfifo(key)
    elif fault == "SHA-1":  # cryptography will not sign with it.
        request = ["openssl", "req", "-config", os.devnull, "-x509", "-sha1", "-subj", "/CN=caller"]
        root = ["-CA", files / "root.crt", "-CAkey", files / "root.key"]
        subprocess.check_call([*request, *root, "-key", key, "-out", cert])
    elif fault == "curve":
        issue(tmp_path, "caller", root_key=root_key, key=ec.generate_private_key(ec.SECP224R1()))
    elif fault == "short key":
        issue(tmp_path, "caller", root_key=root_key, key=rsa.generate_private_key(65537, 1024))
    else:
        issue(tmp_path, "caller", root_key=root_key, days_ahead=2 if fault == "early" else -2)
    assert client.sign("jwt", b"a") == expected(b"a")


def test_a_token_needs_no_right_but_the_operation(connect, guarded, files):
    token = (files / "token").read_text()
    client = connect(guarded, tls=stampede.Tls(ca=files / "root.crt"), token=token)
    assert client.sign("releases", b"a") == expected(b"a", SECOND)


@pytest.mark.parametrize("token", [None, "mistaken"])
def test_no_valid_identity(connect, guarded, files, token):
    client = connect(guarded, tls=stampede.Tls(ca=files / "root.crt"), token=token)
    with pytest.raises(stampede.UnauthenticatedError, match="UNAUTHENTICATED") as raised:
        client.sign("jwt", b"a")
    assert "mistaken" not in repr(raised.value)


def test_bad_tls_files_are_named_at_once(files):
    with pytest.raises(ValueError, match="token holds no PEM"):
        stampede.Client(tls=stampede.Tls(ca=files / "token"))
    with pytest.raises(ValueError, match=r"caller\.crt and .*server\.key"):
        stampede.Client(tls=stampede.Tls(cert=files / "caller.crt", key=files / "server.key"))
    with pytest.raises(ValueError, match="both cert and key"):
        stampede.Client(tls=stampede.Tls(cert=files / "caller.crt"))


def test_misplaced_secrets_are_not_quoted(files):
    pem = (files / "caller.key").read_text()
    for options in ({"token": "two words"}, {"tls": stampede.Tls(cert=pem, key=pem)}):
        with pytest.raises(ValueError) as raised:
            stampede.Client(**options)
        assert "two words" not in str(raised.value) and "PRIVATE" not in str(raised.value)
    assert "PRIVATE" not in repr(stampede.Tls(cert="caller.crt", key=pem))


# Creating a client opens no connection, so nothing is sent to these.
@pytest.mark.parametrize(
    "address",
    [
        "signer.test:1",
        "localhost.test:1",
        "127.0.0.1.test:1",
        "127.0.0.256:1",
        "ipv4:127.0.0.1:1,192.0.2.1:1",
        "dns://192.0.2.1/localhost:1",
        ["127.0.0.1:1", "[2001:db8::1]:1"],
    ],
)
def test_plaintext_beyond_loopback_must_be_asked_for(address):
    with pytest.raises(ValueError, match="insecure=True"):
        stampede.Client(address)
    stampede.Client(address, insecure=True).close()


@pytest.mark.parametrize("form", ["localhost:{}", "dns:///127.0.0.1:{}", "ipv4:127.0.0.1:{}"])
def test_loopback_bypasses_the_proxy(server, form):
    address = form.format(server.address.rpartition(":")[2])
    program = f"import stampede; print(stampede.Client({address!r}).sign('jwt', b'a').hex())"
    with socket.create_server(("127.0.0.1", 0)) as silent_proxy:
        environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        environment["http_proxy"] = f"http://127.0.0.1:{silent_proxy.getsockname()[1]}"
        output = subprocess.check_output(
            [sys.executable, "-c", program], env=environment, text=True
        )
    assert output.strip() == expected(b"a").hex()


def test_the_benchmark_reports_over_mutual_tls(guarded, files):
    command = [sys.executable, PACKAGE / "benchmark.py", "jwt", "--server", guarded]
    command += ["--tls-ca", files / "root.crt", "--duration", "0.2"]
    command += ["--tls-cert", files / "caller.crt", "--tls-key", files / "caller.key"]
    report = json.loads(subprocess.check_output(command))
    assert report["failed"] == 0
    assert report["verified"] > 0 and report["items_per_second"] > 0
