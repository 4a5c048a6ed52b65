"""Java's SunPKCS11. What checks its work never loads the module."""

import contextlib
import re
import subprocess
import textwrap
import zipfile
from pathlib import Path

import jwt
import pytest
from recipes import (
    add_programs,
    await_certificates,
    blocks,
    certify,
    follow,
    public_key,
    self_sign,
    serve,
    write,
)
from rig import MODULE, eventually

ISSUER = Path(__file__).resolve().with_name("JwtIssuer.java")


@pytest.fixture(autouse=True)
def programs(rig):
    add_programs(rig, java=True)


@pytest.mark.parametrize(
    ("give_certificate", "root"), [(self_sign, "keys/release.crt"), (certify, "root.crt")]
)
def test_keytool_lists_a_key_and_jarsigner_signs_with_it(rig, give_certificate, root):
    serve(rig, "release")
    give_certificate(rig)
    with zipfile.ZipFile(rig.folder / "app.jar", "w") as jar:
        jar.writestr("hello.txt", "hello")

    printed = follow(rig, "keytool and jarsigner")

    assert set(re.findall(r"(\S+), PrivateKeyEntry", printed)) == {"release", "release.v1"}
    # With only the root trusted, -strict needs the intermediate certificate to be in the jar.
    trusted = ["-keystore", "trusted.p12", "-storepass", "changeit"]
    rig.run("keytool", *trusted, "-importcert", "-noprompt", "-alias", "root", "-file", root)
    verdict = rig.attempt("jarsigner", *trusted, "-verify", "-strict", "app.jar")
    assert "jar verified." in verdict.stdout
    # 32 says only that the signer's own certificate is not in the store. A broken chain adds 4.
    assert verdict.returncode in (0, 32), verdict.stdout


def test_the_java_recipe_is_part_of_the_tested_program():
    assert textwrap.indent(blocks("Java", "java")[0], "    ") in ISSUER.read_text()


@contextlib.contextmanager
def issuer(rig):
    """Yields a function that gives JwtIssuer a line, and returns its tokens."""
    write(rig, "stampede.cfg", f"name = Stampede\nlibrary = {MODULE}\n")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["java", ISSUER], cwd=rig.folder, env=rig.variables, **pipes) as java:

        def issue(line):
            print(line, file=java.stdin, flush=True)
            return java.stdout.readline().split()

        try:
            yield issue
            java.stdin.close()
            assert java.wait() == 0
        finally:
            java.kill()


def check(tokens, key):
    decoded = [jwt.decode_complete(token, key, ["RS256", "PS256"]) for token in tokens]
    assert [(one["payload"]["sub"], one["header"]["alg"]) for one in decoded] == [
        (str(thread), alg) for thread in range(200) for alg in ("RS256", "PS256")
    ]


def test_200_threads_issue_jwts_and_keep_their_version_through_a_rotation(rig):
    rig.keygen("jwt")
    serve(rig, "jwt")
    rig.ask("cert", "jwt", "-o", "keys/jwt.crt")
    rig.ask("cert", "jwt", "--key-version=2", "-o", "keys/jwt.v2.crt")
    await_certificates(rig, "jwt.v1", "jwt.v2")
    old, new = public_key(rig, "jwt.pem"), public_key(rig, "jwt.v2.pem")

    def primary():
        uri = "pkcs11:token=stampede;object=jwt;type=public"
        return rig.run("p11tool", "--provider", MODULE, "--export", uri).strip()

    with issuer(rig) as issue:
        check(issue("sign"), old)
        write(rig, "keys/jwt.yaml", "primary: 2")
        eventually(lambda: primary() == new.strip())
        check(issue("sign"), old)
        check(issue("get"), old)
        check(issue("load"), new)
