import hashlib
import time

import grpc
import pytest

import stampede
from local_keys import FIRST, expected

TOKEN = "token-of-the-pipeline"


@pytest.fixture
def limited(start_server, tmp_path):
    """A server on which TOKEN may sign 10 items a second."""
    digest = hashlib.sha256(TOKEN.encode()).hexdigest()
    (tmp_path / "access.yaml").write_text(
        f"rules: [{{identity: pipeline, token_sha256: '{digest}', keys: [jwt], "
        "operations: [sign], max_rate: 10}]"
    )
    return start_server({"jwt.pem": FIRST}, "--access", tmp_path / "access.yaml")


def test_a_quota_is_waited_out_with_one_retry(connect, limited):
    client = connect(limited.address, token=TOKEN)
    client.sign_many("jwt", [b"a"] * 25)
    assert client.sign("jwt", b"a") == expected(b"a")
    assert limited.count("requests_total", "RESOURCE_EXHAUSTED") <= 1


def test_a_quota_that_outlasts_the_deadline_fails_at_once(connect, limited):
    client = connect(limited.address, token=TOKEN)
    client.sign_many("jwt", [b"a"] * 600)
    first_deadline = time.monotonic() + 30  # The default.
    with pytest.raises(stampede.ResourceExhaustedError, match="QUOTA_EXCEEDED") as one:
        client.sign("jwt", b"a")
    with pytest.raises(stampede.ResourceExhaustedError, match="QUOTA_EXCEEDED") as many:
        client.sign_many("jwt", [b"a", b"b"])
    assert one.value.request_id
    # A call that had waited for its deadline would have no outcomes.
    assert [each.reason for each in many.value.outcomes] == ["QUOTA_EXCEEDED"] * 2
    assert time.monotonic() < first_deadline


def test_a_quotas_refusal_that_a_reset_followed_is_retried(connect, relay):
    relay.refusals.append((grpc.StatusCode.INTERNAL, "QUOTA_EXCEEDED"))
    assert connect(relay.address).sign("jwt", b"a") == expected(b"a")


def test_errors_of_calls_and_of_items_carry_the_request_id(client):
    with pytest.raises(stampede.NotFoundError) as of_call:
        client.get_key("absent")
    with pytest.raises(stampede.FailedPreconditionError) as of_item:
        client.sign("wrap", b"a")
    assert "" != of_call.value.request_id != of_item.value.request_id != ""
