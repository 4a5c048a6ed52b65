"""`promote`, `retire`, `disable`, `enable`, `keys --keys`, and the advice of `--check`."""

import json
import shutil
import signal

import pytest
from audited import allow, call, in_folder, lines, replace, rule, signing, start, states, stop
from recipes import add_programs, blocks, write
from rig import MODULE, eventually
from stubs import connect, fetch, outcome, pb

DISABLED = ("FAILED_PRECONDITION", "VERSION_DISABLED")


@pytest.fixture(autouse=True)
def two_versions(rig):
    rig.keygen("jwt")
    write(rig, "keys/jwt.yaml", "# Ours.\njwks: true  # For all.\n")
    rig.keygen("jwt")


def published(rig):
    return len(json.loads(fetch(rig, "server", "/jwks/jwt")[1])["keys"])


def verifying(signature):
    request = pb.VerifyRequest.FromString(signing("jwt").SerializeToString())
    request.signature = signature
    return request


def test_a_version_goes_through_its_whole_life(rig):
    server = start(rig)
    stub = connect(rig.server_address)
    old = verifying(stub.Sign(signing("jwt")).signature)

    def step(command, version, first):
        in_folder(rig, command, "jwt", str(version))
        server.send_signal(signal.SIGHUP)
        wanted = {("jwt", 1): first, ("jwt", 2): "primary"}
        assert states(in_folder(rig, "keys")) == wanted
        eventually(lambda: states(rig.ask("keys")) == wanted)

    step("promote", 2, "enabled")
    assert stub.Sign(signing("jwt")).key_version == 2
    step("retire", 1, "retired")
    assert outcome(stub.Sign, signing("jwt", key_version=1)) == DISABLED
    assert (stub.Verify(old).key_version, published(rig)) == (1, 2)
    step("disable", 1, "disabled")
    assert (outcome(stub.Verify, old)[1], published(rig)) == ("INVALID_SIGNATURE", 1)
    step("enable", 1, "retired")
    step("enable", 1, "enabled")
    assert stub.Sign(signing("jwt", key_version=1)).signature == old.signature

    stop(server)
    assert (rig.keys / "jwt.yaml").read_text().startswith("# Ours.\njwks: true  # For all.\n")
    for action in ("version_retired", "version_reinstated"):
        assert len(lines(rig, "change", action=action, key="jwt", version=1)) == 1


def test_a_retired_version_needs_only_its_public_key(rig):
    add_programs(rig)
    server = start(rig)
    old = verifying(connect(rig.server_address).Sign(signing("jwt")).signature)
    stop(server)
    in_folder(rig, "promote", "jwt", "2")

    rig.run("bash", "-euc", blocks("Retired versions", "sh", "keys.md")[0])
    start(rig)
    rig.start_agent()

    assert "PRIVATE" not in (rig.keys / "jwt.pem").read_text()
    stub = connect(rig.server_address)
    assert (stub.Verify(old).key_version, published(rig)) == (1, 2)
    versions = stub.GetKey(pb.GetKeyRequest(key="jwt")).key.versions
    assert [version.retired for version in versions] == [True, False]
    write(rig, "message", "hello")
    (rig.folder / "signature").write_bytes(old.signature)
    rig.ask("verify", "jwt", "message", "--signature=signature")
    listing = ["pkcs11-tool", "--module", MODULE, "--list-objects"]
    assert "jwt.v1" in rig.run(*listing, "--type=pubkey")
    assert "jwt.v1" not in rig.run(*listing, "--type=privkey")
    refused = rig.attempt("stampede", "enable", "jwt", "1", "--keys=keys")
    assert (refused.returncode, "a public key" in refused.stderr) == (1, True)
    assert "jwt.v3.pem" in in_folder(rig, "keygen", "jwt")


@pytest.mark.parametrize(
    ("policy", "words", "code", "message"),
    [
        ("primary: 1", "retire jwt 1", 1, "promote another first"),
        ("primary: 1\nretired: [2]", "promote jwt 2", 1, "enable it first"),
        ("primary: 1\ndisabled: [2]", "promote jwt 2", 1, "enable it first"),
        ("primary: 1\npurpose: decrypt", "retire jwt 2", 1, "does not sign"),
        ("primary: 1", "promote jwt 3", 1, "no file for version 3"),
        ("primary: 1", "disable other 1", 1, "key other"),
        ("primary: 1", "promote jwt 0", 2, "VERSION"),
        ("primary: 1", "promote jwt two", 2, "VERSION"),
        ("primary: [", "disable jwt 1", 1, "jwt.yaml"),
        ("primary: 1\nretired: [1]", "enable jwt 2", 1, "is the primary"),
    ],
)
def test_a_refused_step_changes_nothing(rig, policy, words, code, message):
    write(rig, "keys/jwt.yaml", policy)

    done = rig.attempt("stampede", *words.split(), "--keys=keys")

    assert done.returncode == code
    assert message in done.stderr
    assert (rig.keys / "jwt.yaml").read_text() == policy


def test_disabling_works_while_a_key_file_is_broken(rig):
    start(rig)
    replace(rig.keys / "jwt.v2.pem", "broken")

    assert rig.attempt("stampede", "promote", "jwt", "2", "--keys=keys").returncode == 1
    assert "suspended" in in_folder(rig, "disable", "jwt", "1")

    stub = connect(rig.server_address)
    eventually(lambda: call(stub.Sign, signing("jwt"))[1].get("stampede-reason") == DISABLED[1])


def test_a_backup_lists_as_the_server_does_and_damage_fails(rig):
    start(rig)
    backup = shutil.copytree(rig.keys, rig.folder / "backup")
    assert rig.run("stampede", "keys", "--keys=backup") == rig.ask("keys")

    (backup / "jwt.v2.pem").write_text((rig.keys / "jwt.v2.pem").read_text()[:500])
    for folder, named in [("backup", "jwt.v2.pem"), ("absent", "absent")]:
        done = rig.attempt("stampede", "keys", f"--keys={folder}")
        assert (done.returncode, named in done.stderr) == (1, True)


def test_check_warns_of_writable_keys_and_idle_rules(rig):
    (rig.keys / "jwt.yaml").chmod(0o644)
    check = ["stampede-server", "--check", "--keys=keys", allow(rig, rule("app", keys=["j*"]))]
    quiet = rig.attempt(*check)
    (rig.keys / "jwt.v2.pem").chmod(0o660)
    allow(rig, rule("app", keys=["jwt", "jtw"]))

    loud = rig.attempt(*check)

    assert quiet.returncode == loud.returncode == 0
    for words in ("can write it", "names no key"):
        assert words not in quiet.stderr
        (line,) = [line for line in loud.stderr.splitlines() if words in line]
        assert "jwt.v2.pem" in line or "jtw" in line


def test_the_documented_tls_certificates_serve(rig):
    add_programs(rig)
    rig.run("bash", "-euc", blocks("Making the certificates", "sh", "security.md")[0])
    issuer = {"identity": "spiffe://example.org/issuer", "keys": ["jwt"], "operations": ["get"]}
    tls = ["--tls-cert=tls.crt", "--tls-key=tls.key", "--tls-client-ca=ca.crt"]
    rig.start_server(*tls, allow(rig, issuer))

    mine = ["--tls-ca=ca.crt", "--tls-cert=client.crt", "--tls-key=client.key"]
    listing = rig.ask("keys", *mine, "--tls-server-name=stampede.example.org")

    assert states(listing) == {("jwt", 1): "primary", ("jwt", 2): "enabled"}


def test_the_recipes_for_a_leak_and_a_backup_work(rig):
    (rig.keys / "jwt.v2.pem").unlink()

    rig.run("bash", "-euc", blocks("A leak", "sh", "runbook.md")[0])
    listing = rig.run("bash", "-euc", blocks("Backup and restore", "sh", "keys.md")[0])

    assert states(listing) == {("jwt", 1): "disabled", ("jwt", 2): "primary"}


def test_retiring_and_auditing_apply_whatever_else_is_wrong_with_the_key(rig):
    in_folder(rig, "promote", "jwt", "2")
    start(rig)
    stub = connect(rig.server_address)
    write(rig, "keys/jwt.v3.pem", "junk")

    replace(rig.keys / "jwt.yaml", "{primary: 2, retired: [1], audit: each}")

    eventually(lambda: outcome(stub.Sign, signing("jwt", key_version=1)) == DISABLED)
    assert stub.Sign(signing("jwt")).key_version == 2
    assert lines(rig, "operation", version=2)
