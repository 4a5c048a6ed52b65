"""Real servers on loopback, a relay that watches and holds their calls, and a name server."""

import contextlib
import os
import re
import signal
import socketserver
import struct
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from cryptography.hazmat.primitives import serialization

from stampede.v1 import signer_pb2 as pb

PACKAGE = Path(__file__).resolve().parent.parent
PROGRAMS = Path(os.environ["STAMPEDE_BIN_DIR"])
PATIENCE = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE) as response:
        return response.read().decode()


def write_key(path, key):
    path.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    )


class Server:
    """`files` maps the key folder's names to private keys, or to the text of policies."""

    def __init__(self, folder, files, *flags, listen="127.0.0.1:0"):
        self.keys = folder / "keys"
        self.keys.mkdir()
        self._write(files)
        log = folder / "log"
        command = [PROGRAMS / "stampede-server", "--engine", "cpu", "--keys", self.keys]
        command += ["--listen", listen, "--http-listen", "127.0.0.1:0", *flags]
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=output)

        def serving():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"Serving gRPC on (\S+) and HTTP on (\S+)\n", log.read_text())

        try:
            self.address, self._http = wait_until(serving).groups()
        except BaseException:
            self.stop()
            raise

    def change(self, files):
        """Starts a reload, and does not wait for it."""
        self._write(files)
        self.process.send_signal(signal.SIGHUP)

    def get(self, path):
        return fetch(f"http://{self._http}{path}")

    def count(self, metric, label):
        lines = self.get("/metrics").splitlines()
        prefix = f"stampede_{metric}{{"
        return sum(float(x.split()[-1]) for x in lines if x.startswith(prefix) and label in x)

    def succeeded(self):
        return self.count("operations_total", 'code="OK"')

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _write(self, files):
        for name, content in files.items():
            draft = self.keys / ".draft"
            if isinstance(content, str):
                draft.write_text(content)
            else:
                write_key(draft, content)
            draft.rename(self.keys / name)


def change(server, files):
    """Returns once the server describes the key `jwt` differently."""
    command = [PROGRAMS / "stampede", "keys", "jwt", "--json", "--server", server.address]
    before = subprocess.check_output(command)
    server.change(files)
    wait_until(lambda: subprocess.check_output(command) != before)


class Relay(grpc.GenericRpcHandler):
    """Passes calls to a real server. They wait while `open` is clear, and use up `refusals`."""

    def __init__(self, upstream):
        self.requests = []
        self.refusals = []
        self.ended = []
        self.open = threading.Event()
        self.open.set()
        self._upstream = grpc.insecure_channel(upstream, [("grpc.enable_http_proxy", 0)])
        self._server = grpc.server(ThreadPoolExecutor(64), [self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def service(self, details):
        def relay(request, context):
            context.add_callback(lambda: self.ended.append(request))
            self.requests.append(request)
            self.open.wait(PATIENCE)
            if self.refusals:
                code, reason = self.refusals.pop(0)
                context.set_trailing_metadata([("stampede-reason", reason)])
                context.abort(code, "refused by the relay")
            try:
                return self._upstream.unary_unary(details.method)(request, timeout=PATIENCE)
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())

        return grpc.unary_unary_rpc_method_handler(relay)

    def batch_sizes(self, kind=pb.BatchSignRequest):
        return [len(kind.FromString(request).requests) for request in self.requests]

    def stop(self):
        self.open.set()
        self._server.stop(0).wait()
        self._upstream.close()


@contextlib.contextmanager
def name_server(hosts):
    """Yields the address of a DNS server for which every name has these IPv4 `hosts`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query, connection = self.request
            question = query[12 : query.index(0, 12) + 5]
            answers = hosts if question.endswith(b"\0\1\0\1") else []
            reply = query[:2] + struct.pack("!5H", 0x8180, 1, len(answers), 0, 0) + question
            for host in answers:
                reply += struct.pack("!3HIH4B", 0xC00C, 1, 1, 60, 4, *map(int, host.split(".")))
            connection.sendto(reply, self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
