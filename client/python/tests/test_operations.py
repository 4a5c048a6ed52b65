import hashlib
import pickle
import ssl

import grpc
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

import stampede
from certificates import issue
from local_keys import BLIND, FIRST, WRAP, encrypt, expected, numbered


@pytest.mark.parametrize("size", [0, 7, 5 << 20])
def test_signs_a_message_of_any_length(client, size):
    assert client.sign("jwt", b"x" * size) == expected(b"x" * size)


@pytest.mark.parametrize(("options", "salt"), [({}, 48), ({"salt_length": 0}, 0)])
def test_pss_salt_is_the_hashs_length_unless_given(client, options, salt):
    signature = client.sign("jwt", b"message", padding="pss", hash="sha384", **options)
    pss = padding.PSS(padding.MGF1(hashes.SHA384()), salt)
    FIRST.public_key().verify(signature, b"message", pss, hashes.SHA384())


def test_signs_a_digest(client):
    assert client.sign("jwt", hashlib.sha256(b"a").digest(), prehashed=True) == expected(b"a")


def test_decrypts(client):
    assert client.decrypt("wrap", encrypt(b"secret", b"label"), label=b"label") == b"secret"
    assert client.decrypt_many("wrap", [encrypt(b""), encrypt(b"b")]) == [b"", b"b"]
    legacy = WRAP.public_key().encrypt(b"old", padding.PKCS1v15())
    assert client.decrypt("wrap", legacy, padding="pkcs1v15") == b"old"


def test_blind_signs(client):
    numbers = BLIND.public_key().public_numbers()
    roots = [number.to_bytes(256, "big") for number in (12345, 67890)]
    blinded = [pow(number, numbers.e, numbers.n).to_bytes(256, "big") for number in (12345, 67890)]
    assert client.blind_sign("blind", blinded[0]) == roots[0]
    assert client.blind_sign_many("blind", blinded) == roots


@pytest.mark.parametrize("count", [0, 3])
def test_many_takes_any_iterable(client, count):
    assert client.sign_many("jwt", iter(numbered(count))) == list(map(expected, numbered(count)))


def test_many_raises_the_first_failure_with_every_outcome(client):
    with pytest.raises(stampede.InvalidArgumentError) as raised:
        client.decrypt_many("wrap", [encrypt(b"a"), b"\1" * 256, b"x" * (5 << 20), encrypt(b"d")])
    first, garbage, huge, last = raised.value.outcomes
    assert (first, last) == (b"a", b"d")
    assert raised.value.reason == garbage.reason == "DECRYPTION_FAILED"
    assert huge.reason == "INVALID_CIPHERTEXT"


@pytest.mark.parametrize(
    ("key", "options", "kind", "reason"),
    [
        ("absent", {}, stampede.NotFoundError, "KEY_NOT_FOUND"),
        ("wrap", {}, stampede.FailedPreconditionError, "WRONG_PURPOSE"),
        ("jwt", {"prehashed": True}, stampede.InvalidArgumentError, "INVALID_DIGEST"),
        ("jwt", {"hash": "md5"}, stampede.InvalidArgumentError, "INVALID_HASH"),
        ("k" * 129, {}, stampede.InvalidArgumentError, "INVALID_KEY_NAME"),
    ],
)
def test_errors_have_a_type_and_a_reason(client, key, options, kind, reason):
    with pytest.raises(kind, match=reason) as raised:
        client.sign(key, b"message", **options)
    restored = pickle.loads(pickle.dumps(raised.value))
    assert (type(restored), restored.reason) == (kind, reason)


def test_a_failed_call_has_the_trailers_reason(client):
    with pytest.raises(stampede.NotFoundError) as raised:
        client.get_key("absent")
    assert (raised.value.code, raised.value.reason) == (grpc.StatusCode.NOT_FOUND, "KEY_NOT_FOUND")


@pytest.mark.parametrize("value", ["text", 256, None])
def test_input_must_be_bytes(client, value):
    with pytest.raises(TypeError):
        client.sign("jwt", value)
    with pytest.raises(TypeError):
        client.decrypt("wrap", value)


def test_describes_a_key(client):
    key = client.get_key("wrap")
    assert (key.purpose, key.paddings) == ("decrypt", ("pkcs1v15", "oaep"))
    assert (key.primary_version, key.version().enabled, key.version().bits) == (1, True, 2048)
    assert key.version().public_key == WRAP.public_key()
    assert key.version().certificates == ()


def test_a_version_has_its_certificates(connect, start_server, tmp_path):
    issue(tmp_path, "leaf", root_key=issue(tmp_path, "root"), key=FIRST)
    chain = [(tmp_path / name).read_text() for name in ("leaf.crt", "root.crt")]
    server = start_server({"jwt.pem": FIRST, "jwt.crt": "".join(chain)})
    version = connect(server.address).get_key("jwt").version()
    assert version.certificates == tuple(map(ssl.PEM_cert_to_DER_cert, chain))


def test_keys_are_cached_until_refreshed(connect, relay):
    client = connect(relay.address, key_cache_seconds=3600)
    client.get_key("jwt")
    client.signer("jwt")
    assert len(relay.requests) == 1
    client.get_key("jwt", refresh=True)
    assert len(relay.requests) == 2
