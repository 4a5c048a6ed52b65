"""Paths, processes and HTTP for the tests."""

import contextlib
import http.client
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/stampede"
ALERTS = CHART / "files/alerts.yaml"
DASHBOARD = CHART / "files/dashboard.json"
SIDECAR = DEPLOY / "kubernetes/sidecar.yaml"
# The bound on every wait. Only a failing test uses it up.
PATIENCE_SECONDS = 180


def attempt(*command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=PATIENCE_SECONDS, **options
    )


def run(*command, **options):
    """Returns the output of a command that must succeed."""
    result = attempt(*command, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def require(program):
    if not shutil.which(program):
        pytest.skip(f"this machine has no {program}")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def get(address, path):
    """Returns the status and the body, or status 0 if nothing answers."""
    connection = http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except (ConnectionError, http.client.IncompleteRead):
        return 0, ""
    finally:
        connection.close()


class Daemon(contextlib.AbstractContextManager):
    """A process that lasts until its `with` block ends. A failing test shows its output."""

    def __init__(self, *command, **options):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log, **options
        )

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.log()[-4000:])
        self._log.close()

    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def wait_until(self, condition):
        """Returns the condition's first true value. The process must stay alive until then."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            assert self.process.poll() is None, f"exited early:\n{self.log()[-4000:]}"
            assert time.monotonic() < deadline, f"timed out:\n{self.log()[-4000:]}"
            time.sleep(0.1)
        return value

    def stop(self):
        """Sends SIGTERM, and returns the exit code."""
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)


ANY_LOOPBACK_PORTS = ("--listen=127.0.0.1:0", "--http-listen=127.0.0.1:0")


def serving_addresses(server):
    """Waits for a stampede-server, and returns its gRPC and HTTP addresses on loopback."""
    line = r"Serving gRPC on \S+:(\d+) and HTTP on \S+:(\d+)\s"
    ports = server.wait_until(lambda: re.search(line, server.log())).groups()
    return [f"127.0.0.1:{port}" for port in ports]


def assert_signs(client, key, folder, *flags, **options):
    """Signs through the server that `flags` name, and has OpenSSL verify it."""
    message, signature, public = (folder / name for name in ("message", "signature", "public"))
    message.write_text("A message to sign")
    run(client, "sign", key, message, "-o", signature, *flags, **options)
    public.write_text(run(client, "keys", key, "--pem", *flags, **options))
    run("openssl", "dgst", "-sha256", "-verify", public, "-signature", signature, message)


def assert_module_finds_keys(module, agent, **options):
    """In a process of its own, as the module reads its environment."""
    program = Path(__file__).with_name("count_objects.py")
    assert int(run(sys.executable, program, module, env={"STAMPEDE_AGENT": agent}, **options)) > 0


def make_certificate(folder, name, alternative_name):
    """Writes NAME.crt, which is its own authority, and NAME.key. Returns both paths."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-days", "30"),
        *("-subj", f"/CN={name}", "-addext", f"subjectAltName={alternative_name}"),
        *("-out", certificate, "-keyout", key),
    )
    return certificate, key


def render(**values):
    """Returns the chart's objects by their kind, and the Vault port's Service as VaultService."""
    text = run("helm", "template", "signer", CHART, "--values=-", input=yaml.safe_dump(values))
    objects = {}
    for each in filter(None, yaml.safe_load_all(text)):
        prefix = "Vault" if each["metadata"]["name"].endswith("-vault") else ""
        objects[prefix + each["kind"]] = each
    return objects


def pod_of(objects):
    return objects["Deployment"]["spec"]["template"]["spec"]


def alert_rules():
    groups = yaml.safe_load(ALERTS.read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def compose(*files):
    """Returns the services of these files under deploy/compose, as Compose resolves them."""
    flags = [f"--file={DEPLOY / 'compose' / name}" for name in files]
    return yaml.safe_load(run("docker-compose", *flags, "config"))["services"]
