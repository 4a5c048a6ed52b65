"""Vault's own clients, given only an address and a token; and moving keys in."""

import base64
import hashlib
import json
import os
import subprocess
import zipfile
from pathlib import Path

import hvac
import pytest
from servers import TOKEN, b64, run

MESSAGE = b"release 1.0\n"
LONGEST_SALT = ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:max"]


def assert_openssl_verifies(folder, pem, signature, *options):
    (folder / "key.pub").write_text(pem)
    (folder / "signature").write_bytes(base64.b64decode(signature.rpartition(":")[2]))
    files = ["-verify", f"{folder}/key.pub", "-signature", f"{folder}/signature"]
    run("openssl", "dgst", "-sha256", *options, *files, stdin=MESSAGE.decode())


def java(*words, **variables):
    return run("java", "-cp", os.environ["VAULT_CLIENT_JARS"] + "/*", *words, **variables)


def test_the_vault_command(stampede, tmp_path):
    def vault(*words):
        return run("vault", *words, **stampede.variables())

    assert json.loads(vault("status", "-format=json"))["sealed"] is False
    assert "admin" in vault("token", "lookup")
    key = json.loads(vault("read", "-format=json", "transit/keys/sig"))["data"]
    signature = vault("write", "-field=signature", "transit/sign/sig", f"input={b64(MESSAGE)}")
    assert_openssl_verifies(tmp_path, key["keys"]["2"]["public_key"], signature, *LONGEST_SALT)


def test_hvac(stampede, tmp_path):
    client = hvac.Client(stampede.variables()["VAULT_ADDR"], TOKEN)
    client.adapter.session.trust_env = False
    assert client.is_authenticated() and not client.sys.is_sealed()
    transit = client.secrets.transit
    assert transit.list_keys()["data"]["keys"] == ["enc", "sig"]
    signed = transit.sign_data("sig", b64(MESSAGE), signature_algorithm="pkcs1v15")["data"]
    pem = transit.read_key("sig")["data"]["keys"]["2"]["public_key"]
    assert_openssl_verifies(tmp_path, pem, signed["signature"])
    encrypted = transit.encrypt_data("enc", b64(MESSAGE))["data"]["ciphertext"]
    assert transit.decrypt_data("enc", encrypted)["data"]["plaintext"] == b64(MESSAGE)
    with pytest.raises(hvac.exceptions.InvalidPath):
        transit.read_key("absent")


def test_cosign(stampede, tmp_path):
    def cosign(command, *words):
        variables = stampede.variables() | {"HOME": str(tmp_path)}
        return run("cosign", command, "--key=hashivault://sig", *words, **variables)

    (tmp_path / "release").write_bytes(MESSAGE)
    offline = ["--use-signing-config=false", "--new-bundle-format=false", "--tlog-upload=false"]
    signature = cosign("sign-blob", *offline, f"{tmp_path}/release")
    assert_openssl_verifies(tmp_path, cosign("public-key"), signature)


def test_jsign(stampede, vault, tmp_path, monkeypatch):
    """It signs a NuGet package, whose signature is plain CMS over the unsigned package's hash."""
    monkeypatch.chdir(tmp_path)
    Path("key.pub").write_text(vault.data("GET", "keys/sig")["keys"]["2"]["public_key"])
    authority = ["-subj=/CN=authority", "-newkey=rsa:2048", "-noenc", "-keyout=ca.key"]
    run("openssl", "req", "-x509", *authority, "-out=ca.crt")
    issue = ["-subj=/CN=publisher", "-force_pubkey=key.pub", "-CA=ca.crt", "-CAkey=ca.key"]
    run("openssl", "x509", "-new", *issue, "-out=key.crt")
    with zipfile.ZipFile("release.nupkg", "w") as package:
        package.writestr("[Content_Types].xml", "<Types/>")
        package.writestr("release.txt", MESSAGE)
    digest = hashlib.sha256(Path("release.nupkg").read_bytes()).digest()

    store = f"--keystore={stampede.variables()['VAULT_ADDR']}/v1/transit"
    flags = ["--storetype=HASHICORPVAULT", store, f"--storepass={TOKEN}", "--alias=sig:2"]
    java("net.jsign.JsignCLI", *flags, "--certfile=key.crt", "release.nupkg")

    with zipfile.ZipFile("release.nupkg") as package:
        signature = package.extract(".signature.p7s")
    verify = ["-verify", "-inform=DER", f"-in={signature}", "-CAfile=ca.crt"]
    assert f"-Hash:{b64(digest)}" in run("openssl", "cms", *verify)


def test_spring_vault(stampede, vault, tmp_path):
    signed = vault.data("POST", "sign/sig", {"input": b64(MESSAGE)})["signature"]
    encrypted = vault.data("POST", "encrypt/enc", {"plaintext": b64(MESSAGE)})["ciphertext"]
    program = Path(__file__).with_name("SpringVaultUser.java")
    got = json.loads(java(program, MESSAGE, signed, encrypted, **stampede.variables()))

    assert got["names"] == ["enc", "sig"]
    assert got["publicKey"] == vault.data("GET", "keys/sig")["keys"]["2"]["public_key"]
    assert_openssl_verifies(tmp_path, got["publicKey"], got["signature"], *LONGEST_SALT)
    assert got["verifies"] is True and got["verifiesAnotherMessage"] is False
    assert got["plaintext"] == MESSAGE.decode()
    batch = {"batch_input": [{"ciphertext": each} for each in got["ciphertexts"]]}
    results = vault.data("POST", "decrypt/enc", batch)["batch_results"]
    assert [each["plaintext"] for each in results] == [b64(MESSAGE)] * 3


@pytest.mark.parametrize(
    "writer, reader", [("stampede", "stampede"), ("vault", "stampede"), ("stampede", "vault")]
)
def test_sops(request, tmp_path, writer, reader):
    def sops(*words):
        return run("sops", *words, VAULT_TOKEN=TOKEN, HOME=str(tmp_path))

    old, new = (request.getfixturevalue(s).variables()["VAULT_ADDR"] for s in (writer, reader))
    file = tmp_path / "secrets.yaml"
    file.write_text("password: swordfish\n")
    encrypted = sops("encrypt", f"--hc-vault-transit={old}/v1/transit/keys/enc", file)
    assert "swordfish" not in encrypted
    # sops takes the address from the file, whose MAC does not cover it.
    assert f"vault_address: {old}\n" in encrypted
    file.write_text(encrypted.replace(old, new))
    assert sops("decrypt", file) == "password: swordfish\n"


def test_a_backup_brings_archived_versions_in_disabled(vault, tmp_path):
    settings = {"type": "rsa-2048", "exportable": True, "allow_plaintext_backup": True}
    vault.data("POST", "/v1/sys/mounts/other", {"type": "transit"})
    key = "/v1/other/keys/old"
    vault.data("POST", key, settings)
    for _ in range(3):
        vault.data("POST", f"{key}/rotate")
    public = vault.data("GET", key)["keys"]
    vault.data("POST", f"{key}/config", {"min_decryption_version": 3, "min_encryption_version": 3})
    vault.data("POST", f"{key}/trim", {"min_available_version": 2})
    backup = run("vault", "read", "-format=json", "other/backup/old", **vault.variables())

    run("stampede", "import", "old", f"--keys={tmp_path}", "--purpose=sign", stdin=backup)
    assert (tmp_path / "old.yaml").read_text() == "purpose: sign\nprimary: 4\ndisabled: [2]\n"
    assert len(list(tmp_path.iterdir())) == 4
    for version in "234":
        pem = run("openssl", "pkey", "-pubout", "-in", f"{tmp_path}/old.v{version}.pem")
        assert pem == public[version]["public_key"]
    run("stampede-server", "--check", f"--keys={tmp_path}")


@pytest.mark.parametrize(
    "read, edit",
    [
        (["transit/export/signing-key/sig"], str),
        (["transit/export/signing-key/sig/latest"], str),
        (["-format=yaml", "transit/export/signing-key/sig/latest"], str),
        (["-field=keys", "transit/export/signing-key/sig"], str),
        (["-field=keys", "-format=json", "transit/export/signing-key/sig"], str),
        (["-format=json", "transit/export/signing-key/sig"], "```json\n{}```\n".format),
        (["-format=json", "transit/export/signing-key/sig"], lambda text: text[:2500]),
        (["transit/backup/sig"], str),
    ],
)
def test_import_takes_no_form_that_would_lose_a_version(vault, tmp_path, read, edit):
    answer = edit(run("vault", "read", *read, **vault.variables()))
    command = ["stampede", "import", "new", f"--keys={tmp_path}", "--purpose=sign"]
    refusal = subprocess.run(command, input=answer, capture_output=True, check=False, text=True)
    assert "vault read -format=json" in refusal.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name, path, purpose, words",
    [
        ("new", "export/signing-key/sig", [], "give --purpose"),
        ("sig", "export/signing-key/sig", ["--purpose=sign"], "has files already"),
        ("new", "export/encryption-key/sig", ["--purpose=decrypt"], "same modulus"),
        ("new", "export/public-key/sig", ["--purpose=sign"], "a public key"),
        ("new", "keys/sig", ["--purpose=sign"], "no private RSA key"),
    ],
)
def test_import_says_why_not(vault, flags, name, path, purpose, words):
    answer = json.dumps(vault.call("GET", path)[1])
    command = ["stampede", "import", name, flags[0], *purpose]
    refusal = subprocess.run(command, input=answer, capture_output=True, check=False, text=True)
    assert refusal.returncode == 1
    assert words in refusal.stderr
