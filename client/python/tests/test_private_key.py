import copy
import hashlib
import json
import shutil
import subprocess

import joserfc.jwe
import joserfc.jwk
import joserfc.jwt
import jwt
import pytest
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa, utils

import stampede
from certificates import draft
from local_keys import FIRST, SECOND, WRAP, expected
from servers import wait_until

SHA256 = hashes.SHA256()
MGF = padding.MGF1(SHA256)


@pytest.fixture
def client(server):
    with stampede.Client(server.address) as client:
        yield client


@pytest.fixture
def key(client):
    return client.signer("jwt").private_key()


@pytest.mark.parametrize("algorithm", ["RS256", "RS512", "PS256", "PS384"])
def test_pyjwt_tokens_verify_against_the_jwks(client, server, algorithm):
    token = client.with_primary(
        "jwt",
        lambda signer: jwt.encode(
            {"sub": "a"}, signer.private_key(), algorithm, {"kid": signer.kid}
        ),
    )
    published = jwt.PyJWKSet.from_json(server.get("/jwks/jwt"))
    public_key = published[jwt.get_unverified_header(token)["kid"]].key
    assert jwt.decode(token, public_key, [algorithm]) == {"sub": "a"}


@pytest.mark.parametrize("scheme", [None, padding.PSS(MGF, padding.PSS.DIGEST_LENGTH)])
def test_signs_certificates(key, scheme):
    certificate = draft("root", "root", key.public_key()).sign(key, SHA256, rsa_padding=scheme)
    certificate.verify_directly_issued_by(certificate)
    assert certificate.public_key() == FIRST.public_key()


def test_signs_certificate_requests(key):
    request = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string("CN=a"))
    assert request.sign(key, SHA256).is_signature_valid


@pytest.mark.parametrize(("salt", "length"), [(padding.PSS.MAX_LENGTH, 222), (0, 0), (20, 20)])
def test_honours_the_salt_length(key, salt, length):
    signature = key.sign(b"a", padding.PSS(MGF, salt), SHA256)
    FIRST.public_key().verify(signature, b"a", padding.PSS(MGF, length), SHA256)


def test_signs_a_digest(key):
    digest = hashlib.sha256(b"a").digest()
    assert key.sign(digest, padding.PKCS1v15(), utils.Prehashed(SHA256)) == expected(b"a")


@pytest.mark.parametrize(
    "scheme", [padding.OAEP(padding.MGF1(hashes.SHA1()), SHA256, b"label"), padding.PKCS1v15()]
)
def test_decrypts(client, scheme):
    key = client.signer("wrap").private_key()
    assert key.decrypt(WRAP.public_key().encrypt(b"secret", scheme), scheme) == b"secret"
    with pytest.raises(ValueError, match="INVALID_CIPHERTEXT"):
        key.decrypt(b"short", scheme)


@pytest.mark.parametrize(
    ("scheme", "hash"),
    [
        (padding.PSS(padding.MGF1(hashes.SHA1()), 32), SHA256),
        (padding.PKCS1v15(), hashes.SHA3_256()),
        (padding.OAEP(MGF, SHA256, None), SHA256),
    ],
)
def test_refuses_what_the_server_cannot_do(key, scheme, hash):
    with pytest.raises(UnsupportedAlgorithm):
        key.sign(b"a", scheme, hash)


def test_is_a_private_key_that_cannot_be_exported(key):
    assert isinstance(copy.deepcopy(key), rsa.RSAPrivateKey)
    assert key.key_size == 2048
    with pytest.raises(TypeError, match="never leaves"):
        key.private_numbers()


@pytest.mark.parametrize("algorithm", ["RS256", "PS384"])
def test_joserfc_tokens_verify_against_the_jwks(client, server, algorithm):
    key = client.signer("jwt").joserfc_key()
    token = joserfc.jwt.encode({"alg": algorithm, "kid": key.kid}, {"sub": "a"}, key, [algorithm])
    published = joserfc.jwk.KeySet.import_key_set(json.loads(server.get("/jwks/jwt")))
    assert joserfc.jwt.decode(token, published, [algorithm]).claims == {"sub": "a"}


def test_joserfc_decrypts(client):
    header = {"alg": "RSA-OAEP", "enc": "A256GCM"}
    public_key = joserfc.jwk.RSAKey.import_key(WRAP.public_key())
    token = joserfc.jwe.encrypt_compact(header, b"secret", public_key)
    key = client.signer("wrap").joserfc_key()
    assert joserfc.jwe.decrypt_compact(token, key).plaintext == b"secret"


def test_decrypting_with_no_version_asks_for_one_among_several(start_server):
    policy = "purpose: decrypt\npaddings: [pkcs1v15]\n"
    server = start_server({"wrap.pem": WRAP, "wrap.yaml": policy})
    older = WRAP.public_key().encrypt(b"secret", padding.PKCS1v15())
    with stampede.Client(server.address, key_cache_seconds=0) as client:
        made_earlier = client.signer("wrap")
        server.change({"wrap.v2.pem": SECOND, "wrap.yaml": policy + "primary: 2"})
        wait_until(lambda: client.signer("wrap").version == 2)
        for signer in (made_earlier, client.signer("wrap")):
            with pytest.raises(stampede.FailedPreconditionError, match="VERSION_REQUIRED"):
                signer.private_key().decrypt(older, padding.PKCS1v15())
        key = client.signer("wrap", version=1).private_key()
        assert key.decrypt(older, padding.PKCS1v15()) == b"secret"


@pytest.mark.skipif(shutil.which("openssl") is None, reason="openssl is not installed")
@pytest.mark.parametrize(
    ("options", "mask"),
    [
        ([], SHA256),
        (["md:sha256", "mgf1_md:sha256"], SHA256),
        (["md:sha256"], hashes.SHA1()),
        (["md:sha256", "mgf1_md:sha384"], hashes.SHA384()),
    ],
)
def test_a_pss_key_signs_as_asked_or_names_its_mask_hash(start_server, options, mask):
    flags = [part for option in options for part in ("-pkeyopt", f"rsa_pss_keygen_{option}")]
    pem = subprocess.check_output(
        ["openssl", "genpkey", "-algorithm", "RSA-PSS", *flags], text=True
    )
    with stampede.Client(start_server({"pss.pem": pem}).address) as client:
        signer = client.signer("pss")
        key, own = signer.private_key(), padding.PSS(padding.MGF1(mask), 32)
        signer.public_key().verify(key.sign(b"a", own, SHA256), b"a", own, SHA256)
        for sign in (
            lambda: key.sign(b"a", padding.PSS(MGF, 32), SHA256),
            lambda: signer.sign(b"a", padding="pss"),
            lambda: signer.sign_many([b"a"], padding="pss")[0],
        ):
            if mask is SHA256:
                signer.public_key().verify(sign(), b"a", own, SHA256)
            else:
                with pytest.raises(
                    stampede.FailedPreconditionError, match=f"{mask.name} as its mask"
                ):
                    sign()
