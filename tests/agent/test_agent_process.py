"""The agent as a daemon: its identity, its socket, its probes, and its start and end."""

import grp
import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from rig import eventually
from stubs import NOT_SERVING, SERVING, connect, fetch, metric, outcome, pb

HTTP = "--http-listen=127.0.0.1:0"


def request(key="jwt"):
    return pb.SignRequest(key=key, padding=pb.PADDING_PKCS1_V15, hash=pb.HASH_SHA256, message=b"a")


def signs(rig):
    """Whether the agent gives the server's signature."""
    ours = connect(rig.agent_address).Sign(request())
    return ours == connect(rig.server_address).Sign(request())


def start_call(rig):
    """Returns a call that the agent has taken, since it has answered a later one."""
    agent = connect(rig.agent_address)
    agent.health()
    call = agent.Sign.future(request(), timeout=120)
    agent.health()
    return call


def attempt_agent(rig, *flags):
    return rig.attempt("stampede", "agent", f"--server={rig.server_address}", *flags)


@pytest.fixture
def server(rig):
    rig.keygen("jwt")
    return rig.start_server()


def test_merges_the_operations_of_several_processes(rig, server):
    count = 96  # More than the 64 calls that the agent has in flight.
    rig.start_agent()
    server.send_signal(signal.SIGSTOP)
    sign = ("stampede", "sign", "jwt", f"--server={rig.agent_address}", "--digest=" + "00" * 32)
    with ThreadPoolExecutor(count) as pool:
        runs = [pool.submit(rig.run, *sign, "-o", f"{i}.sig") for i in range(count)]
        sockets = Path("/proc/net/unix")
        eventually(
            lambda: (
                sockets.read_text().count(f"{rig.folder}/agent.sock") > count
                or any(run.done() for run in runs)  # It has failed, and says why below.
            )
        )
        server.send_signal(signal.SIGCONT)
        for run in runs:
            run.result()
    assert metric(rig, "server", "stampede_operations_total", operation="sign") == count
    assert metric(rig, "server", "stampede_requests_total", method="Sign") == 0
    assert metric(rig, "server", "stampede_requests_total", method="BatchSign") < count


@pytest.fixture
def guarded(rig):
    """Starts a server with TLS, whose rules give a token `jwt`, and a certificate `other`."""
    for key in "jwt", "other":
        rig.keygen(key)
    for name, alternative in ("server", "DNS:localhost"), ("agent", "URI:spiffe://test/agent"):
        rig.run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", f"/CN={name}"),
            *("-addext", f"subjectAltName={alternative}"),
            *("-out", f"{name}.crt", "-keyout", f"{name}.key"),
        )
    digest = rig.run("stampede", "token", "token").strip()
    (rig.folder / "access.yaml").write_text(f"""rules:
  - {{identity: by-token, {digest}, keys: [jwt], operations: [sign, get]}}
  - {{identity: "spiffe://test/agent", keys: [other], operations: [sign, get]}}
""")
    tls = ("--tls-cert=server.crt", "--tls-key=server.key", "--tls-client-ca=agent.crt")
    rig.start_server("--access=access.yaml", *tls)


@pytest.mark.usefixtures("guarded")
@pytest.mark.parametrize(
    ("flags", "identity", "allowed", "denied"),
    [
        (["--token-file=token"], "by-token", "jwt", "other"),
        (["--tls-cert=agent.crt", "--tls-key=agent.key"], "spiffe://test/agent", "other", "jwt"),
    ],
    ids=["token", "certificate"],
)
def test_lends_its_identity_to_callers_who_have_none(rig, flags, identity, allowed, denied):
    rig.start_agent("--tls-ca=server.crt", *flags)
    agent = connect(rig.agent_address)
    assert len(agent.Sign(request(allowed)).signature) == 256
    assert [key.name for key in agent.ListKeys(pb.ListKeysRequest()).keys] == [allowed]
    # A caller's own token is not passed on.
    header = ("authorization", "Bearer " + (rig.folder / "token").read_text().strip())
    assert outcome(agent.Sign, request(denied), metadata=[header]) == ("PERMISSION_DENIED",) * 2
    eventually(lambda: f'"identity":"{identity}"' in rig.log("server"))


@pytest.mark.usefixtures("guarded")
@pytest.mark.parametrize(
    ("flags", "refusal"),
    [
        (["--tls-ca=server.crt"], ("UNAUTHENTICATED", "UNAUTHENTICATED")),
        (["--tls-ca=agent.crt", "--token-file=token"], ("UNAVAILABLE", "HANDSHAKE_FAILED")),
    ],
    ids=["no identity", "wrong authority"],
)
def test_is_not_ready_with_bad_credentials(rig, flags, refusal):
    rig.start_agent(HTTP, *flags)
    assert outcome(connect(rig.agent_address).Sign, request()) == refusal
    assert fetch(rig, "agent", "/readyz")[0] == 503
    assert "Not ready: " in rig.log("agent")


def mode_and_group(rig):
    status = (rig.folder / "agent.sock").stat()
    return stat.S_IMODE(status.st_mode), status.st_gid


def test_the_socket_is_its_users_alone_whatever_the_umask(rig):
    usual = os.umask(0)
    try:
        rig.start_agent()
    finally:
        os.umask(usual)
    assert mode_and_group(rig)[0] == 0o600


@pytest.mark.parametrize("spelling", ["gr_name", "gr_gid"])
def test_a_group_gets_the_socket_too(rig, spelling):
    usable = [g for g in grp.getgrall() if os.geteuid() == 0 or g.gr_gid in os.getgroups()]
    if not usable:
        pytest.skip("this user is in no group that has a name")
    rig.start_agent(f"--group={getattr(usable[-1], spelling)}")
    assert mode_and_group(rig) == (0o660, usable[-1].gr_gid)


@pytest.mark.usefixtures("server")
def test_counts_items_by_their_outcome(rig):
    rig.start_agent(HTTP)

    def count(outcome):
        labels = {"protocol": "grpc", "operation": "sign", "outcome": outcome}
        return metric(rig, "agent", "stampede_agent_operations_total", **labels)

    assert (count("ok"), count("refused"), count("unavailable")) == (0, 0, 0)
    items = [request(), request(), request("absent")]
    connect(rig.agent_address).BatchSign(pb.BatchSignRequest(requests=items))
    assert (count("ok"), count("refused"), count("unavailable")) == (2, 1, 0)
    assert metric(rig, "agent", "stampede_agent_duration_seconds_count", protocol="grpc") == 3
    version = rig.run("stampede", "--version").split()[1]
    assert metric(rig, "agent", "stampede_agent_build_info", version=version) == 1


def test_outlives_many_scrapes(rig):
    agent = rig.start_agent(HTTP)
    assert {fetch(rig, "agent", "/metrics")[0] for _ in range(500)} == {200}
    assert agent.poll() is None


def test_is_ready_only_while_a_server_answers(rig):
    rig.keygen("jwt")
    rig.start_agent(HTTP)
    agent = connect(rig.agent_address)

    def probes():
        statuses = [fetch(rig, "agent", path)[0] for path in ("/healthz", "/readyz")]
        return *statuses, agent.health(), metric(rig, "agent", "stampede_agent_server_up")

    down, up = (200, 503, NOT_SERVING, 0), (200, 200, SERVING, 1)
    assert probes() == down
    server = rig.start_server()
    eventually(lambda: probes() == up)
    server.kill()
    eventually(lambda: probes() == down)


def test_a_call_without_a_deadline_ends_at_the_agents_timeout(rig):
    rig.start_agent(HTTP, "--timeout=500ms")
    code, _ = outcome(connect(rig.agent_address).Sign, request())
    assert code in ("UNAVAILABLE", "DEADLINE_EXCEEDED")
    assert metric(rig, "agent", "stampede_agent_operations_total", outcome="unavailable") == 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_call_waits_out_the_servers_restart(rig, server, stop):
    rig.start_agent()
    before = connect(rig.agent_address).Sign(request())
    server.send_signal(stop)
    server.wait()
    call = start_call(rig)
    assert not call.done()
    rig.start_server()
    assert call.result() == before


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda stop: stop.name)
def test_a_drain_answers_what_it_has_taken(rig, server, stop):
    agent = rig.start_agent()
    expected = connect(rig.agent_address).Sign(request())
    server.send_signal(signal.SIGSTOP)
    call = start_call(rig)
    agent.send_signal(stop)
    eventually(lambda: not (rig.folder / "agent.sock").exists())
    assert outcome(connect(rig.agent_address).Sign, request())[0] == "UNAVAILABLE"
    assert (call.done(), agent.poll()) == (False, None)
    server.send_signal(signal.SIGCONT)
    assert call.result() == expected
    assert agent.wait() == 0


@pytest.mark.usefixtures("server")
def test_stops_with_idle_callers_connected(rig):
    agent = rig.start_agent()
    caller = connect(rig.agent_address)
    caller.Sign(request())
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(rig.folder / "agent.sock"))
        agent.terminate()
        assert agent.wait() == 0


@pytest.mark.usefixtures("server")
def test_serves_on_after_sighup(rig):
    rig.start_agent().send_signal(signal.SIGHUP)
    assert signs(rig)


@pytest.mark.usefixtures("server")
def test_a_second_agent_leaves_a_live_socket_alone(rig):
    rig.start_agent()
    second = attempt_agent(rig, f"--listen={rig.agent_address}")
    assert second.returncode == 1
    assert "--listen: cannot listen" in second.stderr
    assert signs(rig)


@pytest.mark.usefixtures("server")
def test_replaces_a_dead_agents_socket(rig):
    first = rig.start_agent()
    first.kill()
    first.wait()
    assert (rig.folder / "agent.sock").is_socket()
    rig.start_agent()
    assert signs(rig)


def test_leaves_a_file_that_is_no_socket(rig):
    (rig.folder / "notes").write_text("kept")
    assert attempt_agent(rig, "--listen=unix:notes").returncode == 1
    assert (rig.folder / "notes").read_text() == "kept"


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--listen=127.0.0.1:0", "--listen"),
        ("--listen=agent.sock", "--listen"),
        ("--listen=unix:", "--listen"),
        ("--listen=unix:" + "a" * 108, "--listen"),
        ("--listen=unix:absent/agent.sock", "--listen"),
        ("--group=no-such-group", "--group"),
        ("--group=4294967295", "--group"),
        ("--http-listen=unix:http.sock", "--http-listen"),
        ("--http-listen=127.0.0.1", "--http-listen"),
        ("--kubernetes-key=no/name", "--kubernetes-key"),
        ("--timeout=soon", "--timeout"),
        ("--tls-cert=agent.crt", "--tls-key"),
        ("--tls-ca=absent.crt", "absent.crt"),
        ("--token-file=absent.token", "absent.token"),
    ],
    ids=lambda text: text[:32],
)
def test_a_bad_flag_is_named_and_leaves_no_socket(rig, flag, named):
    listen = [] if flag.startswith("--listen") else [f"--listen={rig.agent_address}"]
    command = ("stampede", "agent", f"--server={rig.server_address}", *listen, flag)
    done = rig.attempt("timeout", "10", *command)  # One that starts exits with 124.
    assert done.returncode in (1, 2)
    (line,) = done.stderr.splitlines()
    assert named in line
    assert list(rig.folder.iterdir()) == []
