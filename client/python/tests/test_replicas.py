import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import stampede
from local_keys import FIRST, SECOND, encrypt, expected, numbered, verify_all
from servers import name_server, wait_until

ONE_VERSION = {"jwt.pem": FIRST}
TWO_VERSIONS = {"jwt.pem": FIRST, "jwt.v2.pem": SECOND, "jwt.yaml": "primary: 1"}


@pytest.fixture(params=["list", "dns"])
def start_pair(request, start_server, connect, cleanup):
    """Starts two replicas, and returns them with a client that has reached both."""

    def start(first_files, second_files):
        first = start_server(first_files)
        port = first.address.rpartition(":")[2]
        second = start_server(second_files, listen=f"127.0.0.2:{port}")
        if request.param == "list":
            client = connect([first.address, second.address])
        else:
            resolver = cleanup.enter_context(name_server(["127.0.0.1", "127.0.0.2"]))
            client = connect(f"dns://{resolver}/signer.test.:{port}", insecure=True)
        wait_until(lambda: client.sign("jwt", b"") and first.succeeded() and second.succeeded())
        return first, second, client

    return start


def test_calls_spread_evenly(start_pair):
    first, second, client = start_pair(ONE_VERSION, ONE_VERSION)
    before = first.succeeded(), second.succeeded()
    for message in numbered(20):
        client.sign("jwt", message)
    assert (first.succeeded() - before[0], second.succeeded() - before[1]) == (10, 10)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_stopping_a_replica_under_load_fails_no_call(start_pair, stop):
    victim, survivor, client = start_pair(ONE_VERSION, ONE_VERSION)
    finished = threading.Event()
    messages = numbered(32)

    def load(many):
        for _ in range(10_000):
            if finished.is_set():
                return
            if many:
                verify_all(messages, client.sign_many("jwt", messages))
            else:
                verify_all([b"one"], [client.sign("jwt", b"one")])

    with ThreadPoolExecutor(16) as threads:
        loads = [threads.submit(load, many=number < 2) for number in range(16)]
        try:
            wait_until(lambda: victim.succeeded() > 200)
            victim.process.send_signal(stop)
            victim.process.wait()
            target = survivor.succeeded() + 300
            wait_until(lambda: survivor.succeeded() > target or any(x.done() for x in loads))
        finally:
            finished.set()
    assert [each.exception() for each in loads] == [None] * 16


def test_a_version_that_one_replica_lacks_is_tried_on_the_other(start_pair):
    lagging, _, client = start_pair(ONE_VERSION, TWO_VERSIONS)
    for _ in range(2):
        assert client.signer("jwt", version=2, refresh=True).version == 2
    signer = client.signer("jwt", version=2)
    with ThreadPoolExecutor(4) as threads:
        verify_all(numbered(16), threads.map(signer.sign, numbered(16)), SECOND)
    for _ in range(2):
        verify_all(numbered(8), signer.sign_many(numbered(8)), SECOND)
    assert lagging.count("operations_total", 'code="NOT_FOUND"') > 0


def test_transient_failures_are_retried_past_grpcs_five_attempts(connect, relay):
    relay.refusals += [
        (grpc.StatusCode.UNAVAILABLE, "DRAINING"),
        (grpc.StatusCode.RESOURCE_EXHAUSTED, "QUEUE_FULL"),
    ] * 3
    assert connect(relay.address).sign("jwt", b"a") == expected(b"a")
    assert len(relay.requests) == 7


def test_a_call_past_grpcs_retry_buffer_is_retried(connect, relay):
    label = b"l" * (64 << 10)
    relay.refusals.append((grpc.StatusCode.UNAVAILABLE, "DRAINING"))
    plaintexts = connect(relay.address).decrypt_many(
        "wrap", [encrypt(b"a", label)] * 8, label=label
    )
    assert plaintexts == [b"a"] * 8
    assert [len(request) > 256 << 10 for request in relay.requests] == [True, True]


def test_other_failures_are_not_retried(connect, relay):
    relay.refusals.append((grpc.StatusCode.UNAUTHENTICATED, "UNAUTHENTICATED"))
    with pytest.raises(stampede.UnauthenticatedError):
        connect(relay.address).sign("jwt", b"a")
    assert len(relay.requests) == 1


def test_retries_back_off_and_end_at_the_deadline_with_their_cause(connect, relay):
    client = connect(relay.address)
    client.get_key("jwt")
    relay.refusals += [(grpc.StatusCode.RESOURCE_EXHAUSTED, "QUEUE_FULL")] * 50
    with pytest.raises(stampede.ResourceExhaustedError, match="QUEUE_FULL"):
        client.sign("jwt", b"a", timeout=1.5)
    assert relay.refusals


def test_a_full_queue_on_the_server_fails_no_call(start_server):
    server = start_server(ONE_VERSION, "--max-queue", "16")
    with stampede.Client(server.address, timeout=120) as client:
        verify_all(numbered(2100), client.sign_many("jwt", numbered(2100)))
    assert server.count("refused_requests_total", "queue_full") > 0


@pytest.mark.parametrize("code", ["CANCELLED", "INTERNAL", "UNKNOWN"])
def test_a_reset_is_retried_and_named_at_the_deadline(connect, relay, code):
    client = connect(relay.address)
    relay.refusals += [(grpc.StatusCode[code], "")] * 3
    assert client.sign("jwt", b"a") == expected(b"a")
    relay.refusals += [(grpc.StatusCode[code], "")] * 50
    with pytest.raises(stampede.UnavailableError, match="CALL_RESET"):
        client.sign("jwt", b"a", timeout=0.5)


def test_a_blocked_audit_log_is_an_outage_even_through_a_proxy(connect, relay):
    client = connect(relay.address)
    relay.refusals += [
        (grpc.StatusCode[code], "AUDIT_BLOCKED") for code in ("UNAVAILABLE", "INTERNAL")
    ]
    assert client.sign("jwt", b"a") == expected(b"a")
    assert len(relay.requests) == 3


def test_a_refusal_that_a_reset_followed_keeps_its_meaning(connect, relay):
    client = connect(relay.address)
    relay.refusals.append((grpc.StatusCode.CANCELLED, "QUEUE_FULL"))
    client.sign_many("jwt", numbered(100))
    relay.refusals.append((grpc.StatusCode.CANCELLED, "UNAUTHENTICATED"))
    with pytest.raises(stampede.UnauthenticatedError):
        client.sign("jwt", b"a")
    assert relay.batch_sizes() == [100, 100, 1]


def test_a_refused_batch_is_resent_whole(connect, relay):
    relay.refusals = [(grpc.StatusCode.RESOURCE_EXHAUSTED, "QUEUE_FULL")] * 3
    verify_all(numbered(200), connect(relay.address).sign_many("jwt", numbered(200)))
    assert relay.batch_sizes() == [200] * 4


def test_a_call_waits_for_a_server_that_is_starting(connect, start_server, tmp_path_factory):
    address = f"unix:{tmp_path_factory.mktemp('socket')}/s"
    client = connect(address)
    with pytest.raises(stampede.UnavailableError):
        client.sign("jwt", b"a", timeout=1)
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(client.sign, "jwt", b"a")
        start_server(ONE_VERSION, listen=address)
        assert call.result() == expected(b"a")
