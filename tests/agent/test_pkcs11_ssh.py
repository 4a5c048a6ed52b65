"""OpenSSH. An sshd on loopback, which never loads the module, checks the signatures."""

import os
import socket

import pytest
from recipes import add_programs, debian_programs, follow, serve, write

# Nothing of the machine's or the user's own: no configuration, agent, key or known host.
CLIENT = """
HostName 127.0.0.1
Port {port}
User alice
BatchMode yes
IdentityAgent none
IdentityFile {folder}/absent
GlobalKnownHostsFile none
UserKnownHostsFile {folder}/known_hosts
HostKeyAlias myhost
"""
SERVER = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
PidFile none
AuthenticationMethods publickey
DisableForwarding yes
PermitUserRC no
StrictModes no
UseDNS no
"""


@pytest.fixture(autouse=True)
def programs(rig):
    add_programs(rig)


def start_sshd(rig, trust):
    """Serves the made-up user alice, and writes ssh_config."""
    # As root, sshd needs an account and a folder of the system's.
    as_user, uid = [], os.getuid()
    if uid == 0:
        as_user, uid = ["unshare", "--map-user=1000"], 1000
        if rig.attempt(*as_user, "true").returncode != 0:
            pytest.skip("root needs a user namespace to run sshd, and cannot make one here")
    write(rig, "passwd", f"alice:x:{uid}:{os.getgid()}::{rig.folder}:/bin/sh\n")
    write(rig, "group", f"alice:x:{os.getgid()}:\n")
    accounts = {
        "LD_PRELOAD": str(debian_programs() / "lib/libnss_wrapper.so"),
        "NSS_WRAPPER_PASSWD": str(rig.folder / "passwd"),
        "NSS_WRAPPER_GROUP": str(rig.folder / "group"),
    }
    rig.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "host")
    write(rig, "known_hosts", "myhost " + (rig.folder / "host.pub").read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        where = {"port": free.getsockname()[1], "folder": rig.folder}
    write(rig, "ssh_config", CLIENT.format(**where))
    write(rig, "sshd_config", SERVER.format(**where) + trust)
    command = [*as_user, "sshd", "-D", "-e", "-f", rig.folder / "sshd_config"]
    rig.start("sshd", *command, ready="Server listening", **accounts)


def fingerprint(rig, name):
    """Of a key's file, by OpenSSH alone."""
    write(rig, "expected.pub", rig.run("ssh-keygen", "-y", "-f", rig.keys / f"{name}.pem"))
    return rig.run("ssh-keygen", "-l", "-f", "expected.pub").split()[1]


def test_ssh_logs_in(rig):
    serve(rig, "login")
    follow(rig, "ssh", block=0)
    start_sshd(rig, f"AuthorizedKeysFile {rig.folder}/login.pub\n")

    printed = follow(rig, "ssh", block=1, before='ssh() { command ssh -F ssh_config "$@"; }')

    assert "welcome" in printed.splitlines()
    assert f"ssh2: RSA {fingerprint(rig, 'login')}" in rig.log("sshd")


def test_ssh_keygen_signs_a_certificate_that_sshd_accepts(rig):
    serve(rig, "ssh-ca")
    rig.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "alice")

    follow(rig, "An ssh certificate authority")

    start_sshd(rig, f"AuthorizedKeysFile none\nTrustedUserCAKeys {rig.folder}/ssh-ca.pub\n")
    assert (
        rig.run("ssh", "-F", "ssh_config", "-i", "alice", "myhost", "echo", "in", stdin="")
        == "in\n"
    )
    assert f"CA RSA {fingerprint(rig, 'ssh-ca')}" in rig.log("sshd")
