"""Each client, through the configurations in deploy/proxies, to two real servers.

A caller is a program with the arguments SERVER CA_FILE TOKEN_FILE SECONDS. It has the key `jwt`
sign each line of its input, all at once. It prints the signatures in hex, or the first error,
starting with its code.
"""

import contextlib
import hashlib
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import yaml
from support import (
    ANY_LOOPBACK_PORTS,
    DEPLOY,
    PATIENCE_SECONDS,
    Daemon,
    assert_signs,
    attempt,
    free_ports,
    get,
    make_certificate,
    require,
    run,
    serving_addresses,
)

PROXIES = ("haproxy", "nginx")
LANGUAGES = ("go", "python", "cpp")
CERTIFICATE = ("--tls-cert=caller.crt", "--tls-key=caller.key")
SIGN = ("sign", "jwt", "access.yaml", "--tls-ca=ca.crt", "--token-file=token")
SHA256_DIGEST_INFO = bytes.fromhex("3031300d060960864801650304020105000420")


@pytest.fixture(scope="module")
def files(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("proxies")
    run(client, "keygen", "jwt", "--keys", folder / "keys")
    certificate, key = make_certificate(folder, "ca", "DNS:stampede.internal,IP:127.0.0.1")
    (folder / "proxy.pem").write_text(certificate.read_text() + key.read_text())
    make_certificate(folder, "caller", "DNS:caller.example")
    run(client, "token", folder / "unknown.token")
    rights = {"keys": ["jwt"], "operations": ["sign", "get"]}
    rules = [
        {"identity": "token", **yaml.safe_load(run(client, "token", folder / "token")), **rights},
        {"identity": "caller.example", **rights},
    ]
    (folder / "access.yaml").write_text(json.dumps({"rules": rules}))
    return folder


def run_server(program, files, *flags):
    return Daemon(
        *(program, *ANY_LOOPBACK_PORTS, "--engine=cpu", "--keys=keys", "--access=access.yaml"),
        *("--tls-cert=ca.crt", "--tls-key=ca.key", "--tls-client-ca=caller.crt", *flags),
        cwd=files,
    )


@pytest.fixture(scope="module")
def replicas(server_program, client, files):
    """The gRPC and HTTP addresses of each. The first always refuses the token's calls, since one of
    them fills its queue. The second refuses them in a flood."""
    with (
        run_server(server_program, files, "--max-queue=1", "--max-batch-delay=1h") as full,
        run_server(server_program, files, "--max-queue=64") as free,
    ):
        both = [serving_addresses(full), serving_addresses(free)]
        with Daemon(client, *SIGN, f"--server={both[0][0]}", "--timeout=1h", cwd=files) as waiting:
            waiting.wait_until(lambda: count(both, "queue_depth", "cpu") > 0)
            yield both


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def run_proxy(name, files, replicas):
    """Runs an example with only its addresses and folders changed."""
    require(name)
    example = next((DEPLOY / "proxies").glob(f"{name}.*"))
    http_port, tcp_port = free_ports(2)
    addresses = SimpleNamespace(http=f"127.0.0.1:{http_port}", tcp=f"127.0.0.1:{tcp_port}")
    text = example.read_text()
    temporary = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
    for old, new in {
        "0.0.0.0:8443": addresses.http,
        "0.0.0.0:8444": addresses.tcp,
        "10.0.0.1:50051": replicas[0][0],
        "10.0.0.2:50051": replicas[1][0],
        "/etc/stampede": str(files),
        "http {": "http {" + "".join(f"{kind}_temp_path {kind};" for kind in temporary),
    }.items():
        text = text.replace(old, new)
    path = files / example.name
    path.write_text(text)
    one_process = "daemon off; master_process off; pid nginx.pid; user root;"
    flags = {
        "haproxy": ("-db", "-f", path),
        "nginx": ("-p", files, "-e", "stderr", "-c", path, "-g", one_process),
    }
    with Daemon(name, *flags[name]) as process:
        process.wait_until(lambda: listens(http_port))
        yield addresses


@pytest.fixture(params=PROXIES)
def proxy(request, files, replicas):
    with run_proxy(request.param, files, replicas) as addresses:
        yield addresses.http


def count(replicas, metric, label):
    series = rf"^stampede_{metric}{{.*{label}.*}} (\S+)$"
    pages = "".join(get(http, "/metrics")[1] for _, http in replicas)
    return sum(map(float, re.findall(series, pages, re.MULTILINE)))


def refusals(replicas):
    return count(replicas, "requests_total", 'code="RESOURCE_EXHAUSTED"')


def long_messages(number):
    """So long that a batch of them is still being sent when its refusal comes."""
    return [f"{i:02000}" for i in range(number)]


def call(language, proxy, files, token, messages):
    arguments = (proxy, files / "ca.crt", files / token, str(PATIENCE_SECONDS // 3))
    return attempt(f"{language}-caller", *arguments, input="\n".join(messages))


def assert_signatures(files, messages, signatures):
    text = run("openssl", "rsa", "-in", files / "keys/jwt.pem", "-noout", "-modulus")
    modulus = int(text.removeprefix("Modulus="), 16)
    for message, signature in zip(messages, signatures, strict=True):
        info = SHA256_DIGEST_INFO + hashlib.sha256(message.encode()).digest()
        padded = b"\0\1" + (b"\0" + info).rjust(254, b"\xff")
        assert pow(int(signature, 16), 65537, modulus).to_bytes(256) == padded


@pytest.mark.parametrize("language", LANGUAGES)
def test_flood_is_refused_and_yet_all_of_it_is_signed(language, proxy, files, replicas):
    messages = long_messages(600)
    before = refusals(replicas)
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(call, language, proxy, files, "token", messages) for _ in range(2)]
    for caller in callers:
        result = caller.result()
        assert result.returncode == 0, result.stderr
        assert_signatures(files, messages, result.stdout.split())
    assert refusals(replicas) > before


@pytest.mark.parametrize("language", LANGUAGES)
def test_unknown_caller_is_told_so(language, proxy, files):
    for messages in (["short"], long_messages(500), ["x" * 65536] * 16):
        result = call(language, proxy, files, "unknown.token", messages)
        assert result.returncode == 1
        assert re.match(r"(?i)(stampede: )?unauthenticated: .*\(UNAUTHENTICATED\)", result.stderr)


@pytest.mark.parametrize("name", PROXIES)
def test_command_tries_five_times_and_names_the_refusal(name, client, files, replicas):
    before = refusals(replicas)
    with run_proxy(name, files, [replicas[0]] * 2) as proxy:
        result = attempt(client, *SIGN, f"--server={proxy.http}", cwd=files)
    assert (result.returncode, result.stderr.split()[-1]) == (1, "(QUEUE_FULL)")
    assert refusals(replicas) == before + 5


def test_ending_tls_passes_a_token_and_hides_a_certificate(proxy, client, files):
    flags = (f"--server={proxy}", "--tls-ca=ca.crt")
    assert_signs(client, "jwt", files, *flags, "--token-file=token", cwd=files)
    result = attempt(client, "keys", *flags, *CERTIFICATE, cwd=files)
    assert (result.returncode, result.stderr.split()[-1]) == (1, "(UNAUTHENTICATED)")


def test_tcp_mode_passes_both(client, files, replicas):
    with run_proxy("haproxy", files, [replicas[1]] * 2) as proxy:
        for identity in (CERTIFICATE, ["--token-file=token"]):
            flags = (f"--server={proxy.tcp}", "--tls-ca=ca.crt", *identity)
            assert_signs(client, "jwt", files, *flags, cwd=files)
