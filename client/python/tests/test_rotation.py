import pytest

import stampede
from local_keys import FIRST, SECOND, expected
from servers import change


@pytest.fixture
def rotating(start_server):
    return start_server({"jwt.pem": FIRST, "jwt.v2.pem": SECOND, "jwt.yaml": "primary: 1"})


def kid_and_signature(signer):
    return signer.kid, signer.sign(signer.kid.encode())


def test_a_signer_keeps_its_version_while_new_ones_follow_the_primary(connect, rotating):
    client = connect(rotating.address, key_cache_seconds=0)
    old = client.signer("jwt")
    change(rotating, {"jwt.yaml": "primary: 2"})
    new = client.signer("jwt")
    assert (old.version, old.sign(b"a")) == (1, expected(b"a", FIRST))
    assert (new.version, new.sign(b"a")) == (2, expected(b"a", SECOND))
    assert (old.public_key(), new.public_key()) == (FIRST.public_key(), SECOND.public_key())


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"jwt.yaml": "primary: 2\ndisabled: [1]"}, "VERSION_DISABLED"),
        ({"jwt.yaml": "primary: 2\nretired: [1]"}, "VERSION_DISABLED"),
        ({"jwt.pem": SECOND}, "KID_MISMATCH"),
    ],
)
def test_an_outdated_pin_fails_and_with_primary_moves_on(connect, rotating, files, reason):
    client = connect(rotating.address, key_cache_seconds=3600)
    old = client.signer("jwt")
    second_kid = client.signer("jwt", version=2).kid
    change(rotating, files)
    with pytest.raises(stampede.FailedPreconditionError, match=reason):
        old.sign(b"a")
    assert client.signer("jwt").kid == old.kid
    kid, signature = client.with_primary("jwt", kid_and_signature)
    assert (kid, signature) == (second_kid, expected(kid.encode(), SECOND))


def test_a_retired_version_verifies_but_does_not_sign(connect, rotating):
    change(rotating, {"jwt.yaml": "primary: 2\nretired: [1]"})
    client = connect(rotating.address)
    states = [(each.enabled, each.retired) for each in client.get_key("jwt").versions]
    assert states == [(True, True), (True, False)]
    assert client.verify("jwt", b"a", expected(b"a", FIRST)) == 1
    with pytest.raises(stampede.FailedPreconditionError, match="VERSION_DISABLED"):
        client.signer("jwt", version=1).sign(b"a")


def test_with_primary_passes_a_replica_that_still_names_a_revoked_version(connect, start_server):
    lagging = start_server({"jwt.pem": FIRST})
    updated = start_server(
        {"jwt.pem": FIRST, "jwt.v2.pem": SECOND, "jwt.yaml": "primary: 2\ndisabled: [1]"}
    )
    client = connect([lagging.address, updated.address])
    for _ in range(20):
        kid, signature = client.with_primary("jwt", kid_and_signature)
        assert signature == expected(kid.encode(), SECOND)


def test_with_primary_does_not_repeat_other_failures(client):
    signers = []

    def use(signer):
        signers.append(signer)
        return signer.sign(b"a", hash="sha1")

    with pytest.raises(stampede.FailedPreconditionError, match="HASH_NOT_ALLOWED"):
        client.with_primary("jwt", use)
    assert len(signers) == 1


def test_a_version_that_nobody_has_is_not_found(client):
    with pytest.raises(stampede.NotFoundError, match="VERSION_NOT_FOUND"):
        client.signer("jwt", version=9)
