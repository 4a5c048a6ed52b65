"""An issuer of JWTs, which PyJWT signs, with its discovery over HTTPS on loopback."""

import contextlib
import http.server
import json
import ssl
import threading
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from support import make_certificate

DISCOVERY = "/.well-known/openid-configuration"
KEYS = {"RSA": rsa.generate_private_key(65537, 2048)} | {
    f"ES{bits}": ec.generate_private_key(curve)
    for bits, curve in ((256, ec.SECP256R1()), (384, ec.SECP384R1()), (512, ec.SECP521R1()))
}


def jwk(kid, key=None, **members):
    key = key or KEYS[kid]
    family = "RS256" if isinstance(key, rsa.RSAPrivateKey) else "ES256"
    public = jwt.algorithms.get_default_algorithms()[family]
    return type(public).to_jwk(key.public_key(), as_dict=True) | {"kid": kid} | members


def mint(issuer, algorithm="RS256", key=None, headers=None, **changes):
    """A claim or a header that is None is left out."""
    kid = algorithm if algorithm in KEYS else "RSA"
    claims = {"iss": issuer, "sub": "job", "aud": "stampede", "exp": time.time() + 600} | changes
    claims, headers = (
        {name: value for name, value in each.items() if value is not None}
        for each in (claims, {"kid": kid} | (headers or {}))
    )
    return jwt.api_jws.encode(json.dumps(claims).encode(), key or KEYS[kid], algorithm, headers)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.asked.append(self.path)
        time.sleep(self.server.delay)
        page = self.server.pages.get(self.path)
        body = json.dumps(page).encode()
        self.send_response(200 if page else 404)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder, name="IP:127.0.0.1"):
    """Yields a server with its `url`, the `pages` that it serves after a `delay`, the paths `asked`
    for, and an `entry` of `issuers` that makes it the issuer "ci"."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*make_certificate(folder, "issuer", name))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url, server.asked = f"https://127.0.0.1:{server.server_port}", []
        server.delay, keys = 0, f"{server.url}/keys?v=1"
        server.entry = {"issuer": "ci", "jwks_uri": keys, "ca_file": "issuer.crt"}
        server.pages = {
            DISCOVERY: {"issuer": server.url, "jwks_uri": keys},
            "/keys?v=1": {"keys": [jwk("RSA")]},
        }
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()
