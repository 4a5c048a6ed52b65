"""Certificates in the key folder, as GetKey and the JWKS give them."""

import base64
import json
import os

import pytest
from authority import MIDDLE, ROOT, der, issue, leaf_of, pem
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12
from rig import eventually
from stubs import connect, fetch, metric, outcome, pb

KEY, OTHER = (rsa.generate_private_key(65537, 2048) for _ in range(2))
LEAF = leaf_of(KEY)
CHAIN = [LEAF, MIDDLE, ROOT]
SELF_SIGNED = issue("leaf", KEY.public_key(), "leaf", KEY, days=3650)


def key_pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def bundle(encryption):
    return pkcs12.serialize_key_and_certificates(b"jwt", KEY, LEAF, [ROOT, MIDDLE], encryption)


BARE = {"jwt.pem": key_pem(KEY)}
SEALED = bundle(serialization.BestAvailableEncryption(b"phrase"))
DAMAGED = pem(LEAF)[:200] + pem(LEAF)[260:]


def write(rig, files):
    rig.keys.mkdir(exist_ok=True)
    for name, contents in files.items():
        (rig.keys / ".new").write_bytes(contents)
        (rig.keys / ".new").rename(rig.keys / name)


def chains(address):
    """Those of the versions of `jwt`."""
    key = connect(address).GetKey(pb.GetKeyRequest(key="jwt")).key
    return [list(map(x509.load_der_x509_certificate, each.certificates)) for each in key.versions]


def published(rig):
    (jwk,) = json.loads(fetch(rig, "server", "/jwks/jwt")[1])["keys"]
    return jwk


def x5c(chain):
    return [base64.b64encode(der(each)).decode() for each in chain]


LAYOUTS = {
    "pem": BARE | {"jwt.crt": pem(*CHAIN)},
    "any order": BARE | {"jwt.crt": pem(ROOT, LEAF, MIDDLE)},
    "der in three files": BARE
    | {"jwt.crt": der(ROOT), "jwt.CER": der(LEAF), "jwt.cert": der(MIDDLE)},
    "der in one file": BARE | {"jwt.crt": der(MIDDLE) + der(LEAF) + der(ROOT)},
    "old label": BARE | {"jwt.crt": pem(*CHAIN).replace(b" CERTIFICATE", b" X509 CERTIFICATE")},
    "repeated": BARE | {"jwt.crt": pem(*CHAIN, *CHAIN), "jwt.cer": pem(MIDDLE)},
    "among others": BARE | {"jwt.crt": b"Notes\n" + pem(leaf_of(OTHER)) + DAMAGED + pem(*CHAIN)},
    "around the key": {"jwt.pem": pem(MIDDLE) + key_pem(KEY) + pem(ROOT, LEAF)},
    "within and beside": {"jwt.pem": key_pem(KEY) + pem(LEAF), "jwt.crt": pem(MIDDLE, ROOT)},
    "pkcs12": {"jwt.p12": bundle(serialization.NoEncryption())},
    "encrypted pkcs12": {
        "jwt.pfx": SEALED,
        ".phrase": b"phrase",
        "jwt.yaml": b"{jwks: true, passphrase_file: .phrase}",
    },
    "beside beats within": {
        "jwt.pem": key_pem(KEY) + pem(leaf_of(KEY, days=90)),
        "jwt.crt": pem(*CHAIN),
    },
    "issued beats self-signed": BARE | {"jwt.crt": pem(SELF_SIGNED, *CHAIN)},
    "last to expire": BARE | {"jwt.crt": pem(leaf_of(KEY, days=2), *CHAIN, leaf_of(KEY, days=-1))},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_serves_the_chain_from_its_leaf_to_its_root(rig, layout):
    write(rig, {"jwt.yaml": b"jwks: true"} | LAYOUTS[layout])
    rig.start_server()
    assert chains(rig.server_address) == [CHAIN]
    assert published(rig)["x5c"] == x5c(CHAIN)
    losers = {"among others": "2 of its 5", "issued beats self-signed": "1 of its 4"}
    if lost := (losers | {"last to expire": "2 of its 5"}).get(layout):
        assert f"jwt.crt: ignored {lost}" in rig.log("server")
    else:
        assert "ignored" not in rig.log("server")


def test_each_version_takes_the_certificate_of_its_own_key(rig):
    other = leaf_of(OTHER)
    write(rig, BARE | {"jwt.v2.pem": key_pem(OTHER), "jwt.yaml": b"primary: 1"})
    write(rig, {"jwt.crt": pem(other, MIDDLE), "jwt.v2.crt": pem(LEAF)})
    rig.start_server()
    assert chains(rig.server_address) == [[LEAF, MIDDLE], [other, MIDDLE]]


def test_a_certificate_comes_is_renewed_and_goes_while_serving(rig):
    write(rig, BARE | {"jwt.yaml": b"jwks: true"})
    rig.start_server()
    rig.start_agent()
    assert "x5c" not in published(rig)
    for chain in CHAIN, [leaf_of(KEY, days=90), MIDDLE]:
        write(rig, {"jwt.crt": pem(*chain)})
        eventually(lambda chain=chain: chains(rig.agent_address) == [chain])
        assert published(rig)["x5c"] == x5c(chain)
    (rig.keys / "jwt.crt").unlink()
    eventually(lambda: chains(rig.agent_address) == [[]])
    eventually(lambda: rig.log("server").count('"action":"certificates_changed"') == 3)
    assert metric(rig, "server", "stampede_reload_failures_total") == 0


def test_a_key_whose_file_is_gone_is_revoked_though_its_certificate_stays(rig):
    write(rig, LAYOUTS["pem"])
    rig.start_server()
    (rig.keys / "jwt.pem").unlink()
    get, jwt = connect(rig.server_address).GetKey, pb.GetKeyRequest(key="jwt")
    eventually(lambda: outcome(get, jwt) == ("NOT_FOUND", "KEY_NOT_FOUND"))
    assert metric(rig, "server", "stampede_keys_in_error") == 0


def test_a_certificate_that_is_open_for_writing_holds_up_no_rotation(rig):
    write(rig, BARE)
    rig.start_server()
    with (rig.keys / "jwt.crt").open("wb"):
        rig.keygen("jwt")
        eventually(lambda: len(chains(rig.server_address)) == 2)


@pytest.mark.parametrize(
    "source", [SEALED, LAYOUTS["around the key"]["jwt.pem"]], ids=["p12", "pem"]
)
def test_import_keeps_the_chain(rig, source):
    (rig.folder / "export").write_bytes(source)
    importing = ("stampede", "import", "jwt", "export", "--keys=keys", "--passphrase-file=-")
    rig.run(*importing, stdin="phrase")
    rig.start_server()
    assert chains(rig.server_address) == [CHAIN]


def holding(contents):
    return lambda path: path.write_bytes(contents)


USELESS = {
    "empty": ("jwt.crt", holding(b"")),
    "damaged pem": ("jwt.crt", holding(DAMAGED)),
    "half a der": ("jwt.crt", holding(der(LEAF)[:300])),
    "foreign": ("jwt.crt", holding(pem(leaf_of(OTHER), MIDDLE, ROOT))),
    "not rsa": ("jwt.crt", holding(pem(ROOT))),
    "a private key": ("jwt.crt", holding(key_pem(OTHER))),
    "huge": ("jwt.crt", holding(pem(LEAF) * 4000)),
    "dangling link": ("jwt.crt", lambda path: path.symlink_to("absent")),
    "looping link": ("jwt.crt", lambda path: path.symlink_to(path.name)),
    "folder": ("jwt.crt", os.mkdir),
    "pipe": ("jwt.crt", os.mkfifo),
    "bad name": ("my jwt (1).crt", holding(pem(LEAF))),
    "bad version": ("jwt.v0.crt", holding(DAMAGED)),
    "keyless": ("ca.crt", holding(pem(ROOT))),
}


def check(rig, *wrapper):
    done = rig.attempt(*wrapper, "stampede-server", "--keys=keys", "--engine=cpu", "--check")
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("kind", USELESS)
def test_a_useless_certificate_file_is_logged_and_the_folder_loads(rig, kind):
    name, make = USELESS[kind]
    write(rig, BARE)
    make(rig.keys / name)
    assert f"{name}: ignored" in check(rig)
    rig.start_server()
    assert f"{name}: ignored" in rig.log("server")
    assert chains(rig.server_address) == [[]]
    assert metric(rig, "server", "stampede_keys_in_error") == 0


def test_an_unreadable_certificate_file_is_logged_and_the_folder_loads(rig):
    write(rig, LAYOUTS["pem"])
    (rig.keys / "jwt.crt").chmod(0)
    humble = []
    if os.geteuid() == 0:
        humble = ["setpriv", "--inh-caps=-all", "--bounding-set=-dac_override,-dac_read_search"]
    if rig.attempt(*humble, "test", "!", "-r", "keys/jwt.crt").returncode != 0:
        pytest.skip("root cannot give up its right to read any file here")
    assert "jwt.crt: ignored" in check(rig, *humble)
    flags = ("--keys=keys", "--engine=cpu", "--http-listen=127.0.0.1:0")
    command = (*humble, "stampede-server", f"--listen={rig.server_address}", *flags)
    rig.start("server", *command, ready="Serving gRPC")
    assert chains(rig.server_address) == [[]]


def test_a_certificate_file_that_is_open_for_writing_loads(rig):
    write(rig, BARE)
    with (rig.keys / "jwt.crt").open("wb", buffering=0) as file:
        file.write(pem(LEAF) + pem(MIDDLE)[:100])
        check(rig)
        rig.start_server()
        assert chains(rig.server_address) == [[LEAF]]
        file.write(pem(MIDDLE)[100:])
    eventually(lambda: chains(rig.server_address) == [[LEAF, MIDDLE]])


def test_a_damaged_certificate_in_a_keys_own_file_is_left_out(rig):
    write(rig, {"jwt.pem": DAMAGED + key_pem(KEY)})
    rig.start_server()
    assert chains(rig.server_address) == [[]]


def test_a_policy_and_a_certificate_may_come_before_their_key(rig):
    write(rig, BARE | {"jwt.yaml": b"jwks: true", "new.yaml": b"jwks: true", "new.crt": pem(ROOT)})
    check(rig)
    rig.start_server()
    assert metric(rig, "server", "stampede_keys_loaded") == 1


def test_a_kubernetes_tls_secret_mounts_as_it_is(rig):
    files = {"tls.key": key_pem(KEY), "tls.crt": pem(LEAF, MIDDLE), "ca.crt": pem(ROOT)}
    (rig.keys / "..2026").mkdir(parents=True)
    (rig.keys / "..data").symlink_to("..2026")
    for name, contents in files.items():
        (rig.keys / "..data" / name).write_bytes(contents)
        (rig.keys / name).symlink_to(f"..data/{name}")
    assert "ca.crt: ignored" in check(rig)
    rig.start_server()
    (key,) = connect(rig.server_address).ListKeys(pb.ListKeysRequest()).keys
    assert (key.name, key.versions[0].certificates) == ("tls", [der(LEAF), der(MIDDLE)])
