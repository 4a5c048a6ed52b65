"""A caller of the Vault port."""

import base64
import contextlib
import http.client
import json
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from support import PATIENCE_SECONDS, run


@dataclass
class Caller:
    address: str  # HOST:PORT or unix:PATH
    authority: Path | None = None  # Without one there is no TLS.
    certificate: tuple[Path, Path] | None = None
    token: str | None = None
    mount: str = "transit"

    def _connect(self):
        if self.address.startswith("unix:"):
            connection = http.client.HTTPConnection("localhost")
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(PATIENCE_SECONDS)
            connection.sock.connect(self.address.removeprefix("unix:"))
            return connection
        if not self.authority:
            return http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS)
        context = ssl.create_default_context(cafile=self.authority)
        if self.certificate:
            context.load_cert_chain(*self.certificate)
        return http.client.HTTPSConnection(self.address, timeout=PATIENCE_SECONDS, context=context)

    def call(self, route, **fields):
        """Posts the fields, or with none reads the route. Returns the status and the JSON."""
        verb, body = ("POST", json.dumps(fields)) if fields else ("GET", None)
        headers = {"X-Vault-Token": self.token} if self.token else {}
        with contextlib.closing(self._connect()) as connection:
            connection.request(verb, f"/v1/{self.mount}/{route}", body, headers)
            response = connection.getresponse()
            return response.status, json.load(response)

    def data(self, route, **fields):
        status, answer = self.call(route, **fields)
        assert status == 200, answer
        return answer["data"]

    def assert_signs(self, key, folder):
        """Signs, and has OpenSSL verify it."""
        signature, public = folder / "signature", folder / "public"
        signed = self.data(f"sign/{key}", input="aGk=", signature_algorithm="pkcs1v15")
        signature.write_bytes(base64.b64decode(signed["signature"].removeprefix("vault:v1:")))
        public.write_text(self.data(f"keys/{key}")["keys"]["1"]["public_key"])
        run("openssl", "dgst", "-sha256", "-verify", public, "-signature", signature, input="hi")
