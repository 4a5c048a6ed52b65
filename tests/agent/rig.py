"""A real server and a real agent, on Unix sockets in a folder of their own."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

MODULE = Path(os.environ["STAMPEDE_BUNDLE"], "lib/libstampede-pkcs11.so")


def eventually(holds):
    end = time.monotonic() + 60
    while not (result := holds()):
        assert time.monotonic() < end
        time.sleep(0.05)
    return result


class Rig:
    def __init__(self, folder, stack):
        self.folder, self.keys, self._stack = folder, folder / "keys", stack
        self.server_address = f"unix:{folder}/server.sock"
        self.agent_address = f"unix:{folder}/agent.sock"
        # No other variable reaches a program, so none can send it elsewhere.
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "STAMPEDE_AGENT": self.agent_address,
        }

    def attempt(self, *command, stdin=None, **variables):
        return subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            check=False,
            text=True,
            cwd=self.folder,
            env=self.variables | variables,
        )

    def run(self, *command, **options):
        """Returns what the command printed."""
        done = self.attempt(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def start(self, name, *command, ready="", **variables):
        """Returns the process once its log has `ready`. It ends with the rig."""
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.folder, env=self.variables | variables
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        eventually(lambda: ready in self.log(name) or process.poll() is not None)
        assert process.poll() is None, self.log(name)
        return process

    def start_server(self, *flags):
        where = [f"--keys={self.keys}", f"--listen={self.server_address}"]
        where += ["--http-listen=127.0.0.1:0", "--engine=cpu"]
        return self.start("server", "stampede-server", *where, *flags, ready="Serving gRPC")

    def start_agent(self, *flags):
        where = [f"--server={self.server_address}", f"--listen={self.agent_address}"]
        return self.start("agent", "stampede", "agent", *where, *flags, ready="Serving on")

    def keygen(self, name, *flags):
        self.run("stampede", "keygen", name, f"--keys={self.keys}", *flags)

    def ask(self, *words):
        """Runs the `stampede` command against the server."""
        return self.run("stampede", *words, f"--server={self.server_address}")


@contextlib.contextmanager
def opened():
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, contextlib.ExitStack() as stack:
        yield Rig(Path(folder), stack)
