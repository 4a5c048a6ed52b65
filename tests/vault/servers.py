"""A real Vault and a real Stampede, on loopback."""

import base64
import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import time
from dataclasses import dataclass

TOKEN = "a-token-that-may-do-everything"


def b64(data):
    return base64.b64encode(data).decode()


def eventually(holds):
    end = time.monotonic() + 60
    while not (result := holds()):
        assert time.monotonic() < end
        time.sleep(0.05)
    return result


def run(*command, stdin=None, **variables):
    """Returns what the command printed. It sees no variable that could send it elsewhere."""
    variables = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", **variables}
    done = subprocess.run(
        command, input=stdin, capture_output=True, check=False, text=True, env=variables
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@dataclass
class Server:
    port: int
    process: subprocess.Popen
    log: object

    def call(self, verb, path, body=None, token=TOKEN, headers=()):
        """Returns the status and the JSON. A path with no slash in front is Transit's."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        with contextlib.closing(connection):
            connection.request(
                verb,
                path if path.startswith("/") else f"/v1/transit/{path}",
                json.dumps(body) if isinstance(body, (dict, list)) else body,
                {**({"X-Vault-Token": token} if token else {}), **dict(headers)},
            )
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read() or "null")

    def data(self, verb, path, body=None):
        status, answer = self.call(verb, path, body)
        assert status in (200, 204), answer
        return answer and answer["data"]

    def variables(self):
        return {"VAULT_ADDR": f"http://127.0.0.1:{self.port}", "VAULT_TOKEN": TOKEN}


@contextlib.contextmanager
def started(command, folder, ready):
    """Gives the process, its log and the match of `ready` in that."""
    log = folder / f"{command[0]}.log"
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder, env=variables)
    try:
        found = eventually(lambda: re.search(ready, log.read_text()) or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process, log, found
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def stampede(folder, *flags):
    command = ["stampede-server", "--engine=cpu", *flags]
    command += [f"--{port}=127.0.0.1:0" for port in ("listen", "http-listen", "vault-listen")]
    with started(command, folder, r"(?s)Transit API on \S+:(\d+).*Serving gRPC") as running:
        process, log, found = running
        yield Server(int(found[1]), process, log)


@contextlib.contextmanager
def vault(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["vault", "server", "-dev", "-dev-no-store-token", f"-dev-root-token-id={TOKEN}"]
    command.append(f"-dev-listen-address=127.0.0.1:{port}")
    with started(command, folder, "Root Token") as (process, log, _):
        server = Server(port, process, log)
        server.data("POST", "/v1/sys/mounts/transit", {"type": "transit"})
        yield server
