"""The same requests, good and bad, to Vault and to Stampede."""

import hashlib
import random

import pytest
from servers import b64

HI = b64(b"hi")
HASHES = {f"sha2-{bits}": f"sha{bits}" for bits in (224, 256, 384, 512)}
# These differ from one answer to the next, or are the server's own words.
UNCOMPARED = {"request_id", "signature", "ciphertext", "error", "creation_time", "mount_type"}


def comparable(answer):
    if isinstance(answer, list):
        return [comparable(item) for item in answer]
    if not isinstance(answer, dict):
        return answer
    if "errors" in answer:
        return {"errors": len(answer["errors"])}
    return {k: type(v) if k in UNCOMPARED else comparable(v) for k, v in answer.items()}


def assert_agree(vault, stampede, verb, path, body=None):
    """Returns both servers' data."""
    (wanted, theirs), (status, ours) = (s.call(verb, path, body) for s in (vault, stampede))
    assert (status, comparable(ours)) == (wanted, comparable(theirs)), (theirs, ours)
    return theirs.get("data"), ours.get("data")


@pytest.mark.parametrize("seed", range(60))
def test_each_side_verifies_the_others_signatures(vault, stampede, seed):
    choose = random.Random(seed)
    name, message = choose.choice(list(HASHES)), choose.randbytes(choose.choice([0, 1, 50, 70_000]))
    prehashed = choose.random() < 0.5
    body = {
        "input": b64(hashlib.new(HASHES[name], message).digest() if prehashed else message),
        "prehashed": choose.choice([prehashed, str(prehashed).lower()]),
    }
    for field, values in {
        "signature_algorithm": ["pss", "pkcs1v15"],
        "salt_length": ["auto", "hash", 0, -1, 20, "33"],
        "marshaling_algorithm": ["asn1", "jws"],
    }.items():
        if choose.random() < 0.7:
            body[field] = choose.choice(values)
    path = choose.choice(["sig", f"sig/{name}"])
    if path == "sig":
        body["hash_algorithm"] = name
    body["algorithm"] = "sha2-512"
    version = {"key_version": choose.choice([0, 1, 2, "1"])}

    theirs, ours = assert_agree(vault, stampede, "POST", f"sign/{path}", body | version)
    if body.get("signature_algorithm") == "pkcs1v15":
        assert ours == theirs
    for signed in (theirs, ours):
        good = body | {"signature": signed["signature"]}
        for change in ({}, {"input": HI}):
            _, verdict = assert_agree(vault, stampede, "POST", f"verify/{path}", good | change)
            assert verdict == {"valid": not change}
        for salt in (20, 32, "hash"):
            assert_agree(vault, stampede, "POST", f"verify/{path}", good | {"salt_length": salt})


def test_the_default_salt_is_the_longest(vault, stampede):
    signed = stampede.data("POST", "sign/sig", {"input": HI})
    body = {"input": HI, "signature": signed["signature"], "salt_length": 256 - 32 - 2}
    assert vault.data("POST", "verify/sig", body) == {"valid": True}


@pytest.mark.parametrize("seed", range(20))
def test_each_side_decrypts_and_rewraps_the_others_ciphertexts(vault, stampede, seed):
    choose = random.Random(seed)
    plaintext = b64(choose.randbytes(choose.choice([0, 1, 32, 190])))
    scheme, next_scheme = choose.choices(["oaep", "pkcs1v15"], k=2)

    def assert_decrypts(encrypted, scheme):
        body = {"ciphertext": encrypted["ciphertext"], "padding_scheme": scheme}
        _, ours = assert_agree(vault, stampede, "POST", "decrypt/enc", body)
        assert ours == {"plaintext": plaintext}

    body = {"plaintext": plaintext, "padding_scheme": scheme, "key_version": choose.randrange(3)}
    for encrypted in assert_agree(vault, stampede, "POST", "encrypt/enc", body):
        assert_decrypts(encrypted, scheme)
        body = {
            "ciphertext": encrypted["ciphertext"],
            "decrypt_padding_scheme": scheme,
            "encrypt_padding_scheme": next_scheme,
        }
        for rewrapped in assert_agree(vault, stampede, "POST", "rewrap/enc", body):
            assert_decrypts(rewrapped, next_scheme)


@pytest.mark.parametrize("bits", [128, "256", 512])
def test_vault_unwraps_a_data_key(vault, stampede, bits):
    made = stampede.data("POST", "datakey/plaintext/enc", {"bits": bits})
    unwrapped = vault.data("POST", "decrypt/enc", {"ciphertext": made["ciphertext"]})
    assert unwrapped["plaintext"] == made["plaintext"]
    assert len(made["plaintext"]) == len(b64(bytes(int(bits) // 8)))
    assert_agree(vault, stampede, "POST", "datakey/wrapped/enc", {"bits": bits})


def test_a_bad_item_fails_alone(vault, stampede):
    def batch(path, *items, **fields):
        body = {"batch_input": items, **fields}
        return assert_agree(vault, stampede, "POST", path, body)[0]["batch_results"]

    good = {"input": HI, "reference": 'a "quoted"\n\u00e9'}
    signature = batch("sign/sig", good, {"input": "!", "reference": "b"}, {})[0]["signature"]
    batch("sign/sig", good, key_version=9)
    signed = good | {"signature": signature}
    batch("verify/sig", signed, signed | {"input": "!"}, signed | {"signature": "x"})
    items = {"plaintext": HI, "key_version": 1, "reference": "a"}, {"plaintext": "!"}
    batch("encrypt/enc", *items, partial_failure_response_code=207)
    items = {"ciphertext": batch("encrypt/enc", *items)[0]["ciphertext"]}, {"ciphertext": "x"}
    for path in ("decrypt/enc", "rewrap/enc"):
        batch(path, *items)
        batch(path, items[0])
        batch(path, items[1])


@pytest.mark.parametrize(
    "verb, path, body",
    [
        ("LIST", "keys", None),
        ("GET", "keys?list=true", None),
        ("GET", "keys", None),
        ("GET", "keys/absent", None),
        ("GET", "export/public-key/sig", None),
        ("GET", "export/public-key/enc/1", None),
        ("GET", "export/public-key/enc/latest", None),
        ("GET", "export/public-key/enc/9", None),
        ("GET", "export/public-key/enc/x", None),
        ("GET", "export/public-key/absent", None),
        ("GET", "sign/sig", None),
        ("GET", "nothing", None),
        ("GET", "/v1/nothing/here", None),
        ("PUT", "sign/sig", {"input": HI}),
        ("POST", "sign/sig", {}),
        ("POST", "sign/sig", ""),
        ("POST", "sign/sig", [1]),
        ("POST", "sign/sig", {"input": "aGk"}),
        ("POST", "sign/sig", {"input": "aG\nk="}),
        ("POST", "sign/sig", {"input": "a==="}),
        ("POST", "sign/sig", {"input": 5}),
        ("POST", "sign/sig", {"input": [1]}),
        ("POST", "sign/sig", {"input": HI, "key_version": "x"}),
        ("POST", "sign/sig", {"input": HI, "key_version": None}),
        ("POST", "sign/sig", {"input": HI, "prehashed": "perhaps"}),
        ("POST", "sign/sig", {"input": HI, "marshaling_algorithm": "x"}),
        ("POST", "sign/sig", {"input": HI, "hash_algorithm": "x"}),
        ("POST", "sign/sig", {"input": HI, "salt_length": "x"}),
        ("POST", "sign/sig", {"input": HI, "salt_length": -2}),
        ("POST", "sign/sig", {"batch_input": []}),
        ("POST", "sign/absent", {"input": HI}),
        ("POST", "sign/absent", {"batch_input": [{"input": HI}]}),
        ("POST", "verify/sig", {"input": HI}),
        ("POST", "verify/sig", {"input": HI, "signature": "x"}),
        ("POST", "verify/sig", {"input": HI, "signature": "vault:v9:aGk="}),
        ("POST", "verify/sig", {"input": HI, "signature": "vault:v1:!"}),
        ("POST", "verify/sig", {"input": HI, "signature": "vault:v1:aGk="}),
        ("POST", "encrypt/enc", {}),
        ("POST", "encrypt/enc", {"plaintext": "!"}),
        ("POST", "encrypt/enc", {"plaintext": HI, "key_version": 9}),
        ("POST", "encrypt/enc", {"plaintext": HI, "padding_scheme": "x"}),
        ("POST", "encrypt/enc", {"plaintext": HI, "associated_data": HI}),
        ("POST", "decrypt/enc", {}),
        ("POST", "decrypt/enc", {"ciphertext": "vault:v9:aGk="}),
        ("POST", "decrypt/absent", {"ciphertext": "vault:v1:aGk="}),
        ("POST", "rewrap/enc", {"ciphertext": "x"}),
        ("POST", "datakey/wrapped/enc", {"bits": 7}),
        ("POST", "datakey/other/enc", {}),
    ],
)
def test_answers_agree(vault, stampede, verb, path, body):
    assert_agree(vault, stampede, verb, path, body)


def test_a_key_reads_alike_but_for_its_one_purpose_and_its_export(vault, stampede):
    theirs, ours = (comparable(server.data("GET", "keys/sig")) for server in (vault, stampede))
    differ = ["allow_plaintext_backup", "exportable", "supports_decryption", "supports_encryption"]
    assert ours == theirs | dict.fromkeys(differ, False)


@pytest.mark.parametrize(
    "path, body, words",
    [
        ("sign/sig", "{bad", "JSON"),
        ("sign/sig", {"input": HI, "key_version": 9}, "key_version 9"),
        ("sign/sig", {"input": HI, "key_version": -1}, "key_version"),
        ("sign/sig", {"input": HI, "prehashed": True}, "32 bytes"),
        ("sign/sig", {"input": HI, "signature_algorithm": "x"}, "signature_algorithm"),
        ("sign/sig", {"input": HI, "salt_length": 999}, "salt_length"),
        ("sign/sig", {"batch_input": "x"}, "batch_input"),
        ("encrypt/enc", {"plaintext": b64(bytes(191))}, "limit is 190"),
        ("decrypt/enc", {"ciphertext": "vault:v1:aGk="}, "ciphertext"),
        ("decrypt/enc", {"ciphertext": "vault:v1:" + b64(b"\1" * 256)}, "does not decrypt"),
    ],
)
def test_a_callers_mistake_is_400_where_vault_says_500(vault, stampede, path, body, words):
    assert vault.call("POST", path, body)[0] == 500
    status, answer = stampede.call("POST", path, body)
    assert status == 400
    assert words in answer["errors"][0]


def test_a_bad_pkcs1v15_padding_gives_no_oracle(vault, stampede):
    body = {"ciphertext": "vault:v1:" + b64(b"\1" * 256), "padding_scheme": "pkcs1v15"}
    assert vault.call("POST", "decrypt/enc", body)[0] == 500
    assert stampede.data("POST", "decrypt/enc", body) == stampede.data("POST", "decrypt/enc", body)
