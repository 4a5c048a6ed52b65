"""A rejected handshake ends a call with its cause. An outage is waited out."""

import ipaddress
import socketserver
import threading

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

import stampede
from certificates import issue
from local_keys import FIRST, expected

# Beyond the tests' own limit, so that a call which is retried until its deadline fails its test.
FOR_EVER = 3600


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handshake")
    root_key = issue(folder, "root")
    hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    issue(folder, "stranger", hosts)
    issue(folder, "p256", hosts, root_key)
    issue(folder, "p521", hosts, root_key, ec.generate_private_key(ec.SECP521R1()))
    issue(folder, "ed25519", hosts, root_key, ed25519.Ed25519PrivateKey.generate())
    (folder / "access.yaml").write_text("rules: []")
    return folder


@pytest.fixture
def serve(files, start_server):
    def serve(name, *flags, **options):
        if name:
            flags += ("--tls-cert", files / f"{name}.crt", "--tls-key", files / f"{name}.key")
        return start_server({"jwt.pem": FIRST}, *flags, **options).address

    return serve


def assert_rejected(address, tls, cause):
    with stampede.Client(address, tls=tls, insecure=True, timeout=FOR_EVER) as client:
        for call in (lambda: client.sign("jwt", b"a"), lambda: client.get_key("jwt")):
            with pytest.raises(stampede.UnavailableError, match=cause) as raised:
                call()
            assert raised.value.reason == "HANDSHAKE_FAILED"


@pytest.mark.parametrize(
    ("certificate", "name", "cause"),
    [
        ("stranger", None, "not from Tls.ca"),
        ("p256", "other.test", "for another name"),
        ("p521", None, "key is on P-521"),
        ("ed25519", None, "key is Ed25519"),
        (None, None, "does not speak TLS"),
    ],
)
def test_a_fault_of_the_servers_certificate(serve, files, certificate, name, cause):
    tls = stampede.Tls(ca=files / "root.crt", server_name=name)
    assert_rejected(serve(certificate), tls, cause)


@pytest.mark.parametrize(
    ("own", "cause"),
    [("stranger", r"does not trust the certificate in .*stranger\.crt"), ("p521", "of Tls.cert")],
)
def test_a_fault_of_the_callers_certificate(serve, files, own, cause):
    root = files / "root.crt"
    address = serve("p256", "--tls-client-ca", root, "--access", files / "access.yaml")
    tls = stampede.Tls(ca=root, cert=files / f"{own}.crt", key=files / f"{own}.key")
    assert_rejected(address, tls, cause)


def test_plaintext_to_a_server_with_tls(serve, tmp_path_factory):
    socket = f"unix:{tmp_path_factory.mktemp('socket')}/s"
    assert_rejected(serve("p256", listen=socket), None, "needs TLS")


def test_one_untrusted_replica_fails_no_call(serve, files):
    replicas = [serve("stranger"), serve("p256")]
    with stampede.Client(replicas, tls=stampede.Tls(ca=files / "root.crt")) as client:
        assert [client.sign("jwt", b"a") for _ in range(8)] == [expected(b"a")] * 8


def test_a_rejection_has_the_files_reread(serve, files, tmp_path, monkeypatch):
    monkeypatch.setattr("stampede._credentials._REREAD_SECONDS", FOR_EVER)
    ca = tmp_path / "ca.crt"
    ca.write_bytes((files / "stranger.crt").read_bytes())
    with stampede.Client(serve("p256"), tls=stampede.Tls(ca=ca)) as client:
        ca.write_bytes((files / "root.crt").read_bytes())
        assert client.sign("jwt", b"a") == expected(b"a")


@pytest.mark.parametrize("tls", [None, stampede.Tls()])
def test_a_proxy_with_no_server_is_an_outage(cleanup, tls):
    proxy = socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler)
    threading.Thread(target=cleanup.enter_context(proxy).serve_forever, args=(0.02,)).start()
    cleanup.callback(proxy.shutdown)
    client = stampede.Client(f"127.0.0.1:{proxy.server_address[1]}", tls=tls)
    with client, pytest.raises(stampede.Error) as raised:
        client.sign("jwt", b"a", timeout=1)
    assert raised.value.reason == ""
