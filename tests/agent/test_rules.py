"""An access rule's `max_rate` and `expires`, and the record of who gained and lost what."""

import datetime
import signal

import pytest
from audited import allow, call, lines, post, rule, signing, start, token_of
from recipes import write
from rig import eventually
from stubs import connect, metric, pb


@pytest.fixture(autouse=True)
def key(rig):
    rig.keygen("ca")


def batch(size):
    return pb.BatchSignRequest(requests=[signing("ca")] * size)


def test_a_large_batch_passes_and_is_then_paid_off_on_every_port(rig):
    server = start(rig, allow(rig, rule("bulk", max_rate=1), rule("other")))
    stub = connect(rig.server_address)

    response, _ = call(stub.BatchSign, batch(100), "bulk")
    assert [len(each.signature) for each in response.results] == [256] * 100

    response, trailers = call(stub.Sign, signing("ca"), "bulk")
    assert (response, trailers["stampede-reason"]) == (None, "QUOTA_EXCEEDED")
    assert 1000 < int(trailers["stampede-retry-after-ms"]) <= 100_000
    status, headers, _ = post(rig, "sign/ca", {"input": "aGk="}, "bulk")
    assert status == 429
    assert 1 < int(headers["Retry-After"]) <= 100
    assert metric(rig, "server", "stampede_refused_requests_total", reason="quota") == 2
    assert call(stub.Sign, signing("ca"), "other")[0]
    assert call(stub.GetKey, pb.GetKeyRequest(key="ca"), "bulk")[0]

    allow(rig, rule("bulk", max_rate=1))
    server.send_signal(signal.SIGHUP)
    eventually(lambda: lines(rig, "change", action="revoked"))
    assert call(stub.Sign, signing("ca"), "bulk")[1]["stampede-reason"] == "QUOTA_EXCEEDED"


def test_the_command_waits_as_long_as_it_is_told(rig):
    start(rig, allow(rig, rule("app", max_rate=10)))
    write(rig, "token", token_of("app"))
    assert call(connect(rig.server_address).BatchSign, batch(20), "app")[0]

    rig.ask("sign", "ca", "token", "--token-file=token", "-o", "signature")

    assert (rig.folder / "signature").stat().st_size == 256
    assert metric(rig, "server", "stampede_refused_requests_total", reason="quota") <= 1


def test_the_agent_passes_on_a_refusal_and_its_time_to_retry(rig):
    start(rig, allow(rig, rule("app", max_rate=1)))
    write(rig, "token", token_of("app"))
    rig.start_agent("--token-file=token")
    assert call(connect(rig.server_address).BatchSign, batch(100), "app")[0]

    _, trailers = call(connect(rig.agent_address).Sign, signing("ca"))

    assert trailers["stampede-reason"] == "QUOTA_EXCEEDED"
    assert int(trailers["stampede-retry-after-ms"]) > 1000


def test_a_rule_expires_on_an_open_connection(rig):
    server = start(rig, allow(rig, rule("past", expires="2020-01-31"), rule("app")))
    stub = connect(rig.server_address)
    assert call(stub.Sign, signing("ca"), "past")[1]["stampede-reason"] == "UNAUTHENTICATED"
    assert call(stub.Sign, signing("ca"), "app")[0]
    soon = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=2)

    allow(rig, rule("app", expires=soon.isoformat()), rule("future", expires="2999-01-31"))
    server.send_signal(signal.SIGHUP)
    eventually(lambda: not call(stub.Sign, signing("ca"), "app")[0])

    assert datetime.datetime.now(datetime.timezone.utc) >= soon
    assert call(stub.Sign, signing("ca"), "future")[0]


def test_a_change_logs_who_gained_and_lost_what(rig):
    same = rule("same")
    server = start(rig, allow(rig, same, rule("app", keys=["ca"], operations=["sign", "get"])))

    changed = rule("app", keys=["ca"], operations=["get"])
    allow(rig, same, changed, rule("new", operations=["decrypt"], max_rate=5))
    server.send_signal(signal.SIGHUP)

    (granted,) = eventually(lambda: lines(rig, "change", action="granted"))
    (revoked,) = lines(rig, "change", action="revoked")
    assert (granted["identity"], revoked["identity"]) == ("new", "app")
    assert granted["detail"].startswith("decrypt on * by the token")
    assert granted["detail"].endswith("at 5 a second")
    assert revoked["detail"].startswith("sign on ca by the token")


@pytest.mark.parametrize(
    ("field", "value"),
    [("max_rate", value) for value in (0, -1, 1.5, "fast", 10**9 + 1, [1])]
    + [("expires", value) for value in ("soon", "2030-02-30", "31/01/2030", "2030-01-31T18:00")],
)
def test_a_bad_value_is_named(rig, field, value):
    access = allow(rig, rule("app", **{field: value}))

    done = rig.attempt("stampede-server", "--check", "--keys=keys", access)

    assert done.returncode == 1
    assert field in done.stderr
