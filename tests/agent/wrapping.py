"""A real Vault and SoftHSM, which wrap keys/ca.wrapped by the recipes of docs/keys.md."""

import socket

from recipes import ROOT, add_programs, blocks, installed, write


def _follow(rig, heading, **variables):
    script = blocks(heading, "sh", "keys.md")[0] + 'printf %s "$STAMPEDE_UNWRAP_COMMAND" >command'
    rig.keys.mkdir(mode=0o700)
    rig.run("bash", "-euo", "pipefail", "-c", script, **variables)
    rig.variables["STAMPEDE_UNWRAP_COMMAND"] = (rig.folder / "command").read_text()


def by_vault(rig):
    programs = installed("tools/environment", ROOT / "tools/environments/vault.yml") / "bin"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    rig.variables["PATH"] += f":{programs}"
    rig.variables |= {"VAULT_ADDR": f"http://{address}", "VAULT_TOKEN": "root"}
    flags = ["-dev-no-store-token", "-dev-root-token-id=root", f"-dev-listen-address={address}"]
    rig.start("vault", programs / "vault", "server", "-dev", *flags, ready="Root Token")
    rig.run("vault", "secrets", "enable", "transit")
    _follow(rig, "With Vault")


def by_softhsm(rig):
    add_programs(rig)
    package = installed("tools/debian_package", "--with-dependencies", "libsofthsm2")
    module = str(next(package.glob("usr/lib/*/softhsm/libsofthsm2.so")))
    (rig.folder / "tokens").mkdir()
    write(rig, "softhsm.conf", f"directories.tokendir = {rig.folder}/tokens\n")
    rig.variables |= {"SOFTHSM2_CONF": f"{rig.folder}/softhsm.conf", "HSM_PIN": "123456"}
    tool = ["pkcs11-tool", "--module", module, "--so-pin=654321"]
    rig.run(*tool, "--init-token", "--label=guard")
    rig.run(*tool, "--init-pin", "--login", "--login-type=so", "--new-pin=123456")
    _follow(rig, "With an HSM", HSM_MODULE=module)
