"""Every RPC gives through the agent what it gives from the server."""

import hashlib
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from rig import opened
from stubs import connect, outcome, pb

PKCS1 = {"padding": pb.PADDING_PKCS1_V15}
RS256 = {"key": "jwt", "hash": pb.HASH_SHA256, "message": b"text"} | PKCS1
OAEP = {"key": "wrap", "padding": pb.PADDING_OAEP, "hash": pb.HASH_SHA256}
BLOCK = (12345).to_bytes(256, "big")


def oaep(label=None):
    return padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), label)


@pytest.fixture(scope="module")
def both():
    with opened() as rig:
        for name, purpose in ("jwt", "sign"), ("wrap", "decrypt"), ("blind", "blind_sign"):
            rig.keygen(name, f"--purpose={purpose}")
        rig.keygen("jwt")
        (rig.keys / "jwt.yaml").write_text("{primary: 1, disabled: [2], hashes: [sha256]}")
        rig.start_server()
        rig.start_agent()
        private = {
            name: serialization.load_pem_private_key((rig.keys / f"{name}.pem").read_bytes(), None)
            for name in ("jwt", "wrap", "blind")
        }
        agent, server = connect(rig.agent_address), connect(rig.server_address)
        yield SimpleNamespace(agent=agent, server=server, **private)


def single(stub, method, fields):
    return outcome(getattr(stub, method), getattr(pb, f"{method}Request")(**fields))


def batch(stub, method, items):
    return single(stub, f"Batch{method}", {"requests": items})


@pytest.fixture(params=["single", "batch"])
def call(request, both):
    """Has the agent do one item, by either form of its RPC."""
    if request.param == "single":
        return lambda method, **fields: single(both.agent, method, fields)
    return lambda method, **fields: batch(both.agent, method, [fields]).results[0]


def test_signs(both, call):
    reply = call("Sign", **RS256)
    assert reply.signature == both.jwt.sign(b"text", padding.PKCS1v15(), hashes.SHA256())
    assert reply.key_version == 1


def test_signs_a_digest_with_the_salt_length_given(both, call):
    fields = {"padding": pb.PADDING_PSS, "digest": hashlib.sha256(b"text").digest()}
    reply = call("Sign", key="jwt", hash=pb.HASH_SHA256, salt_length=0, **fields)
    pss = padding.PSS(padding.MGF1(hashes.SHA256()), 0)
    assert reply.signature == both.jwt.sign(b"text", pss, hashes.SHA256())


def test_decrypts(both, call):
    ciphertext = both.wrap.public_key().encrypt(b"secret", oaep(b"label"))
    reply = call("Decrypt", ciphertext=ciphertext, label=b"label", **OAEP)
    assert (reply.plaintext, reply.key_version) == (b"secret", 1)


def test_blind_signs(both, call):
    reply = call("BlindSign", key="blind", blinded_message=BLOCK)
    public = both.blind.public_key().public_numbers()
    assert pow(int.from_bytes(reply.blind_signature, "big"), public.e, public.n) == 12345


def test_verifies(both, call):
    signature = both.jwt.sign(b"text", padding.PKCS1v15(), hashes.SHA256())
    assert call("Verify", signature=signature, **RS256).key_version == 1


def test_encrypts(both, call):
    reply = call("Encrypt", plaintext=b"secret", label=b"label", **OAEP)
    assert both.wrap.decrypt(reply.ciphertext, oaep(b"label")) == b"secret"
    assert reply.key_version == 1


@pytest.mark.parametrize(
    ("method", "fields"),
    [("GetKey", {"key": "jwt"}), ("ListKeys", {}), ("GetServerInfo", {})],
)
def test_describes_as_the_server_does(both, method, fields):
    reply = single(both.agent, method, fields)
    assert reply.ByteSize() > 0
    assert reply == single(both.server, method, fields)


def test_lists_in_pages(both):
    first = both.agent.ListKeys(pb.ListKeysRequest(page_size=2))
    rest = both.agent.ListKeys(pb.ListKeysRequest(page_token=first.next_page_token))
    names = [[key.name for key in page.keys] for page in (first, rest)]
    assert (names, rest.next_page_token) == ([["blind", "jwt"], ["wrap"]], "")


SIGNING_FAULTS = [
    ("INVALID_KEY_NAME", {"key": ""}),
    ("INVALID_KEY_NAME", {"key": "k" * 129}),
    ("KEY_NOT_FOUND", {"key": "absent"}),
    ("VERSION_NOT_FOUND", {"key_version": 7}),
    ("VERSION_DISABLED", {"key_version": 2}),
    ("WRONG_PURPOSE", {"key": "wrap"}),
    ("INVALID_PADDING", {"padding": pb.PADDING_OAEP}),
    ("INVALID_HASH", {"hash": pb.HASH_UNSPECIFIED}),
    ("HASH_NOT_ALLOWED", {"hash": pb.HASH_SHA512}),
    ("FIELD_NOT_APPLICABLE", {"salt_length": 1}),
    ("INPUT_REQUIRED", {"message": None}),
    ("INVALID_DIGEST", {"message": None, "digest": b"short"}),
]
ENCRYPTION_FAULTS = [
    ("KEY_NOT_FOUND", {"key": "absent"}),
    ("WRONG_PURPOSE", {"key": "blind"}),
    ("KID_MISMATCH", {"kid": "another"}),
    ("PADDING_NOT_ALLOWED", {"hash": None} | PKCS1),
    ("LABEL_TOO_LONG", {"label": bytes(65537)}),
]
FAULTS = [
    *(("Sign", reason, RS256 | fields) for reason, fields in SIGNING_FAULTS),
    ("Sign", "SALT_TOO_LONG", RS256 | {"padding": pb.PADDING_PSS, "salt_length": 999}),
    ("Sign", "KID_MISMATCH", RS256 | {"kid": "another"}),
    ("Sign", "MESSAGE_TOO_LONG", RS256 | {"message": bytes(65537)}),
    *(("Verify", reason, RS256 | fields) for reason, fields in SIGNING_FAULTS),
    ("Verify", "INVALID_SIGNATURE", RS256 | {"signature": BLOCK}),
    ("Verify", "MESSAGE_TOO_LONG", RS256 | {"message": bytes(65537)}),
    *(("Decrypt", why, OAEP | {"ciphertext": BLOCK} | fields) for why, fields in ENCRYPTION_FAULTS),
    ("Decrypt", "DECRYPTION_FAILED", OAEP | {"ciphertext": BLOCK}),
    ("Decrypt", "INVALID_CIPHERTEXT", OAEP | {"ciphertext": b"short"}),
    *(("Encrypt", reason, OAEP | fields) for reason, fields in ENCRYPTION_FAULTS),
    ("Encrypt", "MESSAGE_TOO_LONG", OAEP | {"plaintext": bytes(191)}),
    ("BlindSign", "INVALID_BLINDED_MESSAGE", {"key": "blind", "blinded_message": b"\xff" * 256}),
    ("BlindSign", "WRONG_PURPOSE", {"key": "jwt", "blinded_message": BLOCK}),
]


@pytest.mark.parametrize(
    ("method", "reason", "fields"), FAULTS, ids=[f"{each[0]}-{each[1]}" for each in FAULTS]
)
def test_refuses_an_item_as_the_server_does(both, method, reason, fields):
    expected = single(both.server, method, fields)
    assert expected[1] == reason
    assert single(both.agent, method, fields) == expected
    ours, theirs = (batch(s, method, [fields]).results[0].error for s in (both.agent, both.server))
    assert (ours.code, ours.reason) == (theirs.code, reason)
    assert ours.message and reason not in ours.message


@pytest.mark.parametrize(
    ("method", "fields", "reason"),
    [
        ("GetKey", {"key": "absent"}, "KEY_NOT_FOUND"),
        ("GetKey", {}, "INVALID_KEY_NAME"),
        ("ListKeys", {"page_token": "?" * 200}, "INVALID_PAGE_TOKEN"),
        *(
            (f"Batch{method}", {"requests": [{}] * count}, reason)
            for method in ("Sign", "Decrypt", "BlindSign", "Verify", "Encrypt")
            for count, reason in ((0, "EMPTY_BATCH"), (4097, "BATCH_TOO_LARGE"))
        ),
    ],
)
def test_refuses_a_call_as_the_server_does(both, method, fields, reason):
    expected = single(both.server, method, fields)
    assert expected[1] == reason
    assert single(both.agent, method, fields) == expected


def test_a_full_batch_keeps_its_order_and_a_bad_item_fails_alone(both):
    items = [RS256 | {"message": b"%d" % (i % 5)} for i in range(4096)]
    items[1000]["key"] = "wrap"
    signatures = [both.jwt.sign(b"%d" % i, padding.PKCS1v15(), hashes.SHA256()) for i in range(5)]
    expected = [(signatures[i % 5], "") for i in range(4096)]
    expected[1000] = (b"", "WRONG_PURPOSE")
    results = batch(both.agent, "Sign", items).results
    assert [(result.signature, result.error.reason) for result in results] == expected
