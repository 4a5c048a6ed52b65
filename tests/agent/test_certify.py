"""`stampede csr` and `stampede cert`, judged by OpenSSL."""

import datetime

import pytest
from cryptography import x509
from rig import eventually, opened
from stubs import connect, pb

RESTRICTIONS = ("rsa_pss_keygen_md:sha384", "rsa_pss_keygen_mgf1_md:sha256")
RESTRICTIONS += ("rsa_pss_keygen_saltlen:60",)
# What OpenSSL prints of each key's signatures.
SCHEMES = {
    "plain": ["sha256WithRSAEncryption"],
    "rs512": ["sha512WithRSAEncryption"],
    "pss-only": ["rsassaPss", "Hash Algorithm: sha256"],
    "pss-oid": ["rsassaPss", "Hash Algorithm: sha256"],
    "pss-parameters": ["Hash Algorithm: sha384", "mgf1 with sha256", "Salt Length: 0x3C"],
}


@pytest.fixture(scope="module")
def rig():
    with opened() as rig:
        for name in "plain", "plain", "rs512", "pss-only":
            rig.keygen(name)
        rig.keygen("wrap", "--purpose=decrypt")
        (rig.keys / "rs512.yaml").write_text("alg: RS512")
        (rig.keys / "pss-only.yaml").write_text("paddings: [pss]")
        for name, options in ("pss-oid", ()), ("pss-parameters", RESTRICTIONS):
            flags = [word for option in options for word in ("-pkeyopt", option)]
            rig.run("openssl", "genpkey", "-algorithm=RSA-PSS", f"-out=keys/{name}.pem", *flags)
        rig.start_server()
        yield rig


def openssl(rig, *words, stdin=None):
    return rig.run("openssl", *words, stdin=stdin)


def public_key(rig, file):
    return openssl(rig, "pkey", "-pubout", f"-in=keys/{file}.pem")


def parsed(rig, command, *words):
    load = {"csr": x509.load_pem_x509_csr, "cert": x509.load_pem_x509_certificate}[command]
    return load(rig.ask(command, *words).encode())


def extension(made, kind):
    return made.extensions.get_extension_for_class(kind).value


@pytest.mark.parametrize("key", SCHEMES)
def test_a_request_verifies(rig, key):
    request = rig.ask("csr", key)
    # Older releases exit with 0 whatever they find.
    done = rig.attempt("openssl", "req", "-verify", "-noout", "-text", "-pubkey", stdin=request)
    assert "verify OK" in done.stdout + done.stderr
    assert public_key(rig, key) in done.stdout
    assert all(line in done.stdout.split("Signature Algorithm", 1)[1] for line in SCHEMES[key])


@pytest.mark.parametrize("key", SCHEMES)
def test_a_certificate_verifies(rig, key):
    rig.ask("cert", key, "-o", "self.crt")
    assert "OK" in openssl(rig, "verify", "-check_ss_sig", "-trusted=self.crt", "self.crt")
    text = openssl(rig, "x509", "-in=self.crt", "-noout", "-text", "-pubkey")
    assert public_key(rig, key) in text
    assert all(line in text.rsplit("Signature Algorithm", 1)[1] for line in SCHEMES[key])


@pytest.mark.parametrize("key", SCHEMES)
def test_an_authoritys_certificate_vouches_for_a_request(rig, key):
    rig.ask("cert", key, "--ca", "--subject=/CN=Authority", "-o", "ca.crt")
    request = rig.ask("csr", "plain", "--key-version=2", "--names=DNS:example.org")
    issue = ("x509", "-req", "-CA=ca.crt", f"-CAkey=keys/{key}.pem", "-copy_extensions=copy")
    issued = openssl(rig, *issue, stdin=request)
    verify = ("verify", "-check_ss_sig", "-trusted=ca.crt", "-verify_hostname=example.org")
    assert "OK" in openssl(rig, *verify, stdin=issued)
    assert openssl(rig, "x509", "-noout", "-pubkey", stdin=issued) == public_key(rig, "plain.v2")


@pytest.mark.parametrize("command", ["csr", "cert"])
def test_by_default_it_names_the_key_and_is_no_authority(rig, command):
    made = parsed(rig, command, "plain")
    assert made.subject.rfc4514_string() == "CN=plain"
    assert not extension(made, x509.BasicConstraints).ca


@pytest.mark.parametrize("command", ["csr", "cert"])
def test_takes_a_subject_names_and_the_role_of_an_authority(rig, command):
    names = "--names=DNS:example.org, IP:10.0.0.1,URI:spiffe://example.org/a,email:a@example.org"
    made = parsed(rig, command, "plain", "--ca", "--subject=/C=CH/O=Zoë & Co/CN=a=b", names)
    assert [part.value for part in made.subject] == ["CH", "Zoë & Co", "a=b"]
    alternatives = [str(name.value) for name in extension(made, x509.SubjectAlternativeName)]
    assert alternatives == ["example.org", "10.0.0.1", "spiffe://example.org/a", "a@example.org"]
    usage = extension(made, x509.KeyUsage)
    assert extension(made, x509.BasicConstraints).ca and usage.key_cert_sign and usage.crl_sign


@pytest.mark.parametrize(
    ("flags", "days"), [([], 3650), (["--days=1"], 1), (["--days=36500"], 36500)]
)
def test_a_certificate_is_valid_from_now_for_its_days(rig, flags, days):
    made = parsed(rig, "cert", "plain", *flags)
    assert made.not_valid_before_utc < datetime.datetime.now(datetime.timezone.utc)
    assert (made.not_valid_after_utc - made.not_valid_before_utc).days == days


def test_a_decrypt_key_gets_a_certificate_that_nobody_vouches_for(rig):
    rig.ask("cert", "wrap", "-o", "keys/wrap.crt")
    text = openssl(rig, "x509", "-in=keys/wrap.crt", "-noout", "-issuer", "-pubkey")
    assert "No issuer" in text
    assert public_key(rig, "wrap") in text
    get = connect(rig.server_address).GetKey
    eventually(lambda: get(pb.GetKeyRequest(key="wrap")).key.versions[0].certificates)


BAD_FLAGS = [
    (["plain", "--subject=CN=signer"], "--subject"),
    (["plain", "--subject=/"], "--subject"),
    (["plain", "--subject=/CN="], "--subject"),
    (["plain", "--subject=/Colour=red"], "--subject"),
    (["plain", "--subject=/C=Switzerland"], "--subject"),
    (["plain", "--names=example.org"], "--names"),
    (["plain", "--names=IP:10.0.0"], "--names"),
    (["plain", "--names=DNS:"], "--names"),
    (["plain", "--names=@section"], "--names"),
    (["plain", "--names=dirName:section"], "--names"),
    (["plain", "--names=email:copy"], "--names"),
    (["plain", "--key-version=7"], "VERSION_NOT_FOUND"),
    (["absent"], "KEY_NOT_FOUND"),
]
REFUSALS = [
    *(([command, *words], named) for command in ("csr", "cert") for words, named in BAD_FLAGS),
    (["cert", "plain", "--days=0"], "--days"),
    (["cert", "plain", "--days=36501"], "--days"),
    (["csr", "wrap"], "does not sign"),
]


@pytest.mark.parametrize(("words", "named"), REFUSALS, ids=[" ".join(each[0]) for each in REFUSALS])
def test_a_refusal_names_its_cause_and_writes_nothing(rig, tmp_path, words, named):
    output = tmp_path / "made.pem"
    done = rig.attempt("stampede", *words, "-o", output, f"--server={rig.server_address}")
    assert done.returncode in (1, 2), done.stderr
    assert named in done.stderr
    assert not output.exists()
