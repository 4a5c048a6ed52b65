"""OpenSC, GnuTLS, OpenSSL and osslsigncode. What checks their work never loads the module."""

import re
import struct

import pytest
from recipes import add_programs, blocks, certify, debian_programs, follow, public_key, serve, write


@pytest.fixture(autouse=True)
def programs(rig):
    add_programs(rig)


def test_pkcs11_tool_passes_its_self_test_and_signs(rig):
    rig.keygen("unwrap", "--purpose=decrypt")
    for name in ("a-decoy", "release"):
        rig.keygen(name)
        write(rig, f"keys/{name}.yaml", "hashes: [sha1, sha256]")
    rig.start_server()
    rig.start_agent()
    write(rig, "message", "hello\n" * 50_000)

    printed = follow(rig, "pkcs11-tool")

    assert "No errors" in printed
    assert "SHA256-RSA-PKCS: OK" in printed
    write(rig, "public.pem", public_key(rig, "release.pem"))
    check = ["-sha256", "-verify", "public.pem", "-signature", "message.sig", "message"]
    assert rig.run("openssl", "dgst", *check) == "Verified OK\n"


def test_p11tool_lists_signs_and_exports_a_certificate(rig):
    serve(rig, "release")
    certify(rig)

    printed = follow(rig, "p11tool")

    objects = set(re.findall(r"object=(release[^;]*);type=(\w+)", printed))
    kinds = ("private", "public", "cert")
    assert objects == {(label, kind) for label in ("release", "release.v1") for kind in kinds}
    assert re.search(r"object=issuer%20\w+;type=cert", printed)
    assert "Verifying against public key in the token... ok" in printed
    rig.run(
        "openssl", "verify", "-CAfile", "root.crt", "-untrusted", "intermediate.crt", "exported.crt"
    )
    exported = rig.run("openssl", "x509", "-in", "exported.crt", "-noout", "-pubkey")
    assert exported == public_key(rig, "release.pem")


@pytest.mark.parametrize("bridge", ["libp11", "pkcs11-provider"])
def test_openssl_signs_a_certificate_and_a_crl(rig, bridge):
    providers = debian_programs() / "ossl-modules"
    if bridge == "pkcs11-provider" and not (providers / "pkcs11.so").exists():
        pytest.skip("pkcs11-provider could not be fetched from Debian or its backports")
    serve(rig, "ca")
    key = ["-newkey", "rsa:2048", "-noenc", "-keyout", "leaf.key"]
    rig.run("openssl", "req", "-config", "/dev/null", *key, "-subj", "/CN=leaf", "-out", "leaf.csr")
    write(rig, "ca.cnf", blocks("OpenSSL with libp11", "ini")[0])
    write(rig, "index.txt", "")

    follow(rig, f"OpenSSL with {bridge}", before=f"export OPENSSL_MODULES='{providers}'")

    assert rig.run("openssl", "x509", "-in", "ca.crt", "-noout", "-pubkey") == public_key(
        rig, "ca.pem"
    )
    check = ["-check_ss_sig", "-CAfile", "ca.crt", "-crl_check", "-CRLfile", "ca.crl", "leaf.crt"]
    assert rig.run("openssl", "verify", *check) == "leaf.crt: OK\n"


def empty_windows_program():
    """The headers of a PE32+ file with no sections."""
    dos = struct.pack("<2s58xI", b"MZ", 64)
    coff = struct.pack("<4sH14xHH", b"PE", 0x8664, 240, 0x22)
    # The magic number, both alignments, the sizes of image and headers, and 16 directories.
    optional = struct.pack("<H30xII16xII44xI128x", 0x20B, 4096, 512, 4096, 512, 16)
    return (dos + coff + optional).ljust(1024, b"\0")


def test_osslsigncode_signs_a_program(rig):
    serve(rig, "release")
    certify(rig)
    (rig.folder / "app.exe").write_bytes(empty_windows_program())

    follow(rig, "osslsigncode")

    verdict = rig.run("osslsigncode", "verify", "-CAfile", "root.crt", "-in", "signed.exe")
    assert "Signature verification: ok" in verdict
    assert "CN=Example releases" in verdict
