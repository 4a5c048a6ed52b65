import hashlib
import itertools
import pickle
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

import stampede
from local_keys import BLIND, FIRST, SECOND, WRAP, expected
from servers import Server, change
from stampede import FailedPreconditionError, InvalidArgumentError, NotFoundError


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    files = {
        "jwt.pem": FIRST,
        "jwt.v2.pem": SECOND,
        "jwt.v3.pem": SECOND,
        "jwt.yaml": "{alg: RS256, primary: 2}",
        "revoked.pem": FIRST,
        "revoked.v2.pem": SECOND,
        "revoked.yaml": "{primary: 2, disabled: [1]}",
        "suspended.pem": FIRST,
        "suspended.v2.pem": SECOND,
        "suspended.yaml": "{primary: 2, disabled: [2]}",
        "wrap.pem": WRAP,
        "wrap.v2.pem": BLIND,
        "wrap.v3.pem": WRAP,
        "wrap.yaml": "{purpose: decrypt, hashes: [sha256], primary: 2, disabled: [3]}",
        "sealed.pem": WRAP,
        "sealed.yaml": "{purpose: decrypt, disabled: [1]}",
    }
    server = Server(tmp_path_factory.mktemp("server"), files)
    yield server
    server.stop()


def invalid():
    return pytest.raises(InvalidArgumentError, match="INVALID_SIGNATURE")


def backdate(client, seconds):
    """Sets how long ago the client asked for the key `jwt`."""
    client._core._keys._entries["jwt"].asked = time.monotonic() - seconds


@pytest.mark.parametrize("scheme", ["pkcs1v15", "pss"])
@pytest.mark.parametrize("hash", ["sha224", "sha256", "sha384", "sha512"])
def test_verify_accepts_only_what_was_signed(client, scheme, hash):
    options = {"padding": scheme, "hash": hash}
    for message in (b"", bytearray(1 << 20)):
        good = client.sign("jwt", message, **options)
        digest = hashlib.new(hash, message).digest()
        assert client.verify("jwt", message, memoryview(good), **options) == 1
        assert client.verify("jwt", digest, good, prehashed=True, **options) == 1
        with invalid():
            client.verify("jwt", b"another", good, **options)
        for bad in (b"", good[1:], b"\0" + good, b"\xff" * 256):
            with invalid():
                client.verify("jwt", message, bad, **options)


def test_a_signature_needs_its_leading_zero(client):
    batches = (client.sign_many("jwt", [b"a"] * 64, padding="pss") for _ in itertools.count())
    signature = next(each for batch in batches for each in batch if each[0] == 0)
    assert client.verify("jwt", b"a", signature, padding="pss") == 1
    with invalid():
        client.verify("jwt", b"a", signature[1:], padding="pss")


@pytest.mark.parametrize("made", [0, 1, 32, 222])
def test_verify_takes_any_salt_unless_given_a_length(client, made):
    signature = client.sign("jwt", b"a", padding="pss", salt_length=made)
    assert client.verify("jwt", b"a", signature, padding="pss") == 1
    assert client.verify("jwt", b"a", signature, padding="pss", salt_length=made) == 1
    for asked in {0, 1, 32, 222, 223, 2**32 - 1} - {made}:
        with invalid():
            client.verify("jwt", b"a", signature, padding="pss", salt_length=asked)


def test_verify_tries_enabled_versions_from_the_primary(connect, strict):
    client = connect(strict.address)
    assert client.verify("jwt", b"a", expected(b"a", FIRST)) == 1
    assert client.verify("jwt", b"a", expected(b"a", SECOND)) == 2
    assert client.verify("suspended", b"a", expected(b"a", FIRST), version=1) == 1


@pytest.mark.parametrize(
    ("key", "options", "kind", "reason"),
    [
        ("", {}, InvalidArgumentError, "INVALID_KEY_NAME"),
        ("jwt", {"padding": "oaep"}, InvalidArgumentError, "INVALID_PADDING"),
        ("jwt", {"hash": "md5"}, InvalidArgumentError, "INVALID_HASH"),
        ("jwt", {"prehashed": True}, InvalidArgumentError, "INVALID_DIGEST"),
        ("jwt", {"salt_length": 0}, InvalidArgumentError, "FIELD_NOT_APPLICABLE"),
        ("jwt", {"padding": "pss", "salt_length": -1}, ValueError, "negative"),
        ("jwt", {"version": 2}, InvalidArgumentError, "INVALID_SIGNATURE"),
        ("revoked", {}, InvalidArgumentError, "INVALID_SIGNATURE"),
        ("absent", {}, NotFoundError, "KEY_NOT_FOUND"),
        ("jwt", {"version": 4}, NotFoundError, "VERSION_NOT_FOUND"),
        ("revoked", {"version": 1}, FailedPreconditionError, "VERSION_DISABLED"),
        ("suspended", {}, FailedPreconditionError, "VERSION_DISABLED"),
        ("wrap", {}, FailedPreconditionError, "WRONG_PURPOSE"),
        ("jwt", {"padding": "pss"}, FailedPreconditionError, "PADDING_NOT_ALLOWED"),
        ("jwt", {"hash": "sha384"}, FailedPreconditionError, "HASH_NOT_ALLOWED"),
    ],
)
def test_verify_refuses(connect, strict, key, options, kind, reason):
    with pytest.raises(kind, match=reason):
        connect(strict.address).verify(key, b"a", expected(b"a", FIRST), **options)


def test_verify_finds_a_rotation(connect, start_server):
    server = start_server({"jwt.pem": FIRST})
    client, naming = (connect(server.address, key_cache_seconds=3600) for _ in range(2))
    assert [each.verify("jwt", b"a", expected(b"a")) for each in (client, naming)] == [1, 1]
    change(server, {"jwt.v2.pem": SECOND, "jwt.yaml": "primary: 2"})
    signature = expected(b"a", SECOND)

    backdate(client, -60)
    with invalid():
        client.verify("jwt", b"a", signature)
    backdate(client, 2)
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda _: client.verify("jwt", b"a", signature), range(64))) == {2}
    assert naming.verify("jwt", b"a", signature, version=2) == 2


@pytest.mark.parametrize("recheck", ["answered", "refused", "ignored"])
def test_bad_signatures_make_one_call_a_second(connect, relay, recheck):
    client = connect(relay.address, key_cache_seconds=3600, timeout=3600)
    signature = expected(b"a")
    assert client.verify("jwt", b"a", signature) == 1
    if recheck == "refused":
        relay.refusals += [(grpc.StatusCode.UNAVAILABLE, "DRAINING")] * 100
    if recheck == "ignored":
        relay.open.clear()

    def verify_another(_):
        with invalid():
            client.verify("jwt", b"another", signature)

    backdate(client, 2)
    start = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(verify_another, range(200)))
    assert 1 <= len(relay.requests) - 1 <= 1 + time.monotonic() - start


def test_cached_keys_serve_without_the_server_until_close(connect, start_server):
    server = start_server({"jwt.pem": FIRST, "wrap.pem": WRAP, "wrap.yaml": "purpose: decrypt"})
    client = connect(server.address, key_cache_seconds=3600, timeout=3600)
    signature = client.sign("jwt", b"a")
    keys = client.get_key("jwt"), client.get_key("wrap")
    server.stop()

    backdate(client, 2)
    with invalid():
        client.verify("jwt", b"another", signature)
    assert client.verify("jwt", b"a", signature) == 1
    oaep = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
    assert WRAP.decrypt(client.encrypt("wrap", b"secret").ciphertext, oaep) == b"secret"
    assert pickle.loads(pickle.dumps(keys)) == keys

    client.close()
    with pytest.raises(stampede.ClosedError):
        client.verify("jwt", b"a", signature)
    with pytest.raises(stampede.ClosedError):
        client.encrypt("wrap", b"secret")


@pytest.mark.parametrize(("mask", "least"), [("sha256", 32), ("sha384", 20), ("sha1", 130)])
def test_verify_obeys_pss_parameters(connect, start_server, mask, least):
    options = ("md:sha256", f"mgf1_md:{mask}", f"saltlen:{least}")
    flags = [part for option in options for part in ("-pkeyopt", f"rsa_pss_keygen_{option}")]
    pem = subprocess.check_output(["openssl", "genpkey", "-algorithm", "RSA-PSS", *flags])
    # The second version makes the key allow every padding and hash.
    files = {"pss.pem": pem.decode(), "pss.v2.pem": SECOND, "pss.yaml": "primary: 1"}
    client = connect(start_server(files).address)
    for length in (least, 222):
        signature = client.sign("pss", b"a", padding="pss", salt_length=length)
        assert client.verify("pss", b"a", signature, padding="pss") == 1
        assert client.verify("pss", b"a", signature, padding="pss", salt_length=length) == 1

    unrestricted = serialization.load_pem_private_key(pem, None)
    mgf = padding.MGF1(getattr(hashes, mask.upper())())
    for scheme, hash, options in [
        (padding.PSS(mgf, least - 1), hashes.SHA256(), {"padding": "pss"}),
        (padding.PSS(mgf, 1), hashes.SHA256(), {"padding": "pss", "salt_length": 1}),
        (padding.PSS(mgf, least), hashes.SHA384(), {"padding": "pss", "hash": "sha384"}),
        (padding.PKCS1v15(), hashes.SHA256(), {}),
    ]:
        with invalid():
            client.verify("pss", b"a", unrestricted.sign(b"a", scheme, hash), **options)


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({}, 190),
        ({"padding": "pkcs1v15"}, 245),
        ({"hash": "sha1"}, 214),
        ({"mgf1_hash": "sha1"}, 190),
        ({"hash": "sha512", "label": bytes(64 << 10)}, 126),
    ],
)
def test_encrypt_takes_plaintexts_up_to_the_limit(client, options, limit):
    for plaintext in (b"", bytearray(b"a" * limit)):
        ciphertext, version = client.encrypt("wrap", plaintext, **options)
        assert client.decrypt("wrap", ciphertext, version=version, **options) == plaintext
    with pytest.raises(InvalidArgumentError, match="MESSAGE_TOO_LONG"):
        client.encrypt("wrap", bytes(limit + 1), **options)


def test_encrypt_uses_the_primary_or_the_named_version(connect, strict):
    client = connect(strict.address)
    kid = client.get_key("wrap").version(1).kid
    for version, options in ((2, {}), (1, {"version": 1, "kid": kid})):
        encrypted = client.encrypt("wrap", b"a", **options)
        assert encrypted.version == version
        assert client.decrypt("wrap", encrypted.ciphertext, version=version) == b"a"


@pytest.mark.parametrize(
    ("key", "options", "kind", "reason"),
    [
        ("wrap", {"padding": "pss"}, InvalidArgumentError, "INVALID_PADDING"),
        ("wrap", {"mgf1_hash": "md5"}, InvalidArgumentError, "INVALID_HASH"),
        ("wrap", {"padding": "pkcs1v15", "label": b"a"}, InvalidArgumentError, "NOT_APPLICABLE"),
        ("wrap", {"label": bytes((64 << 10) + 1)}, InvalidArgumentError, "LABEL_TOO_LONG"),
        ("wrap", {"version": 4}, NotFoundError, "VERSION_NOT_FOUND"),
        ("wrap", {"version": 3}, FailedPreconditionError, "VERSION_DISABLED"),
        ("sealed", {}, FailedPreconditionError, "VERSION_DISABLED"),
        ("jwt", {}, FailedPreconditionError, "WRONG_PURPOSE"),
        ("wrap", {"kid": "another"}, FailedPreconditionError, "KID_MISMATCH"),
        ("wrap", {"padding": "pkcs1v15"}, FailedPreconditionError, "PADDING_NOT_ALLOWED"),
        ("wrap", {"hash": "sha384"}, FailedPreconditionError, "HASH_NOT_ALLOWED"),
    ],
)
def test_encrypt_refuses(connect, strict, key, options, kind, reason):
    with pytest.raises(kind, match=reason):
        connect(strict.address).encrypt(key, b"a", **options)


def test_each_version_keeps_what_its_own_file_allows(start_server, connect):
    def marked(alg, key):
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
        return (
            f"Stampede alg: {alg}\n"
            + key.private_bytes(*form, serialization.NoEncryption()).decode()
        )

    files = {
        "jwt.pem": marked("RS256", FIRST),
        "jwt.v2.pem": marked("PS256", SECOND),
        "jwt.yaml": "primary: 2",
        "wrap.pem": marked("RSA-OAEP-256", WRAP),
        "wrap.v2.pem": marked("RSA-OAEP", BLIND),
        "wrap.yaml": "{purpose: decrypt, primary: 2}",
    }
    client = connect(start_server(files).address)
    assert client.verify("jwt", b"hi", expected(b"hi", FIRST)) == 1
    with invalid():
        client.verify("jwt", b"hi", expected(b"hi", SECOND))
    with pytest.raises(FailedPreconditionError, match="HASH_NOT_ALLOWED"):
        client.encrypt("wrap", b"secret")
    assert client.encrypt("wrap", b"secret", version=1).version == 1
