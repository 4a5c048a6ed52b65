"""Runs the recipes of docs/pkcs11.md, as they are written, with the real programs."""

import functools
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from rig import MODULE, eventually

ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def installed(script, *arguments):
    """The folder that one of the project's fetching scripts prints."""
    return Path(subprocess.check_output([ROOT / script, *arguments], text=True).strip())


def debian_programs():
    if not shutil.which("apt-get"):
        pytest.skip("the programs are Debian's, and this machine has no apt-get")
    return installed("tests/agent/pkcs11_programs")


def add_programs(rig, java=False):
    folders = [debian_programs()]
    if java:
        jdk = installed("tools/environment", ROOT / "tools/environments/vault.yml") / "lib/jvm"
        folders.append(jdk)
    for folder in folders:
        rig.variables["PATH"] = f"{folder}/bin:{rig.variables['PATH']}"


def blocks(heading, language, page="pkcs11.md"):
    section = (ROOT / "docs" / page).read_text().split(f"## {heading}\n")[1].split("\n##")[0]
    return re.findall(rf"^```{language}\n(.*?)^```$", section, re.DOTALL | re.MULTILINE)


def follow(rig, heading, block=0, before=""):
    """Runs one shell block of a section. Returns all that it printed."""
    script = "\n".join(["exec 2>&1", before, blocks(heading, "sh")[block]])
    variables = {"MODULE": str(MODULE), "SERVER": rig.server_address}
    return rig.run("bash", "-euo", "pipefail", "-c", script, stdin="", **variables)


def write(rig, name, text):
    (rig.folder / name).write_text(text)


def public_key(rig, file):
    """A key file's public half, read by OpenSSL alone."""
    return rig.run("openssl", "pkey", "-in", rig.keys / file, "-pubout")


def await_certificates(rig, *labels):
    def are_listed():
        listing = rig.run("pkcs11-tool", "--module", MODULE, "--list-objects", "--type=cert")
        return set(labels) <= set(re.findall(r"label: +(.*)", listing))

    eventually(are_listed)


def self_sign(rig):
    """Gives the key `release` a certificate."""
    follow(rig, "A self-signed certificate")
    await_certificates(rig, "release")


def certify(rig):
    """Gives the key `release` a chain from OpenSSL's own authority, whose root is root.crt."""

    def issue(name, *flags):
        rig.run("openssl", "req", "-x509", "-config", "/dev/null", "-out", f"{name}.crt", *flags)

    def authority(name, *flags):
        key = ["-newkey", "rsa:2048", "-noenc", "-keyout", f"{name}.key", "-subj", f"/CN={name}"]
        issue(name, *key, "-addext", "basicConstraints=critical,CA:true", *flags)

    follow(rig, "A certificate from a CA")
    authority("root")
    authority("intermediate", "-CA", "root.crt", "-CAkey", "root.key")
    issuer = ["-CA", "intermediate.crt", "-CAkey", "intermediate.key"]
    issue("release", "-in", "release.csr", *issuer, "-addext", "extendedKeyUsage=codeSigning")
    chain = [(rig.folder / f"{name}.crt").read_text() for name in ("release", "intermediate")]
    write(rig, "keys/release.crt", "".join(chain))
    await_certificates(rig, "release")


def serve(rig, *names, agent_flags=()):
    """Serves these keys, after a decoy that a program gets if it ignores the label."""
    for name in ("a-decoy", *names):
        rig.keygen(name)
    rig.start_server()
    rig.start_agent(*agent_flags)
