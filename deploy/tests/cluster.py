"""A real etcd and kube-apiserver on loopback."""

import contextlib
import json
import secrets

from support import Daemon, attempt, free_ports, make_certificate, run


class Cluster(Daemon):
    """etcd, which outlasts its API servers. `kubectl` starts a command line for the running one."""

    def __init__(self, folder):
        self._folder = folder
        store_port, peer_port, self._port = free_ports(3)
        self._store, peer = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{peer_port}"
        self._certificate, self._key = make_certificate(folder, "api", "IP:127.0.0.1")
        token = secrets.token_hex()
        (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        self.url = f"https://127.0.0.1:{self._port}"  # Its tokens' issuer too.
        cluster = {"server": self.url, "certificate-authority": "api.crt"}
        configuration = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(configuration))
        self.kubectl = (
            "kubectl",
            f"--kubeconfig={folder / 'kubeconfig'}",
            f"--cache-dir={folder / 'cache'}",
        )
        super().__init__(
            *("etcd", f"--listen-client-urls={self._store}", f"--listen-peer-urls={peer}"),
            *(f"--advertise-client-urls={self._store}", f"--initial-advertise-peer-urls={peer}"),
            f"--initial-cluster=default={peer}",
            cwd=folder,
        )

    @contextlib.contextmanager
    def api_server(self, *signing_flags):
        """Yields it once it is ready. By default, its TLS key signs the tokens too."""
        with Daemon(
            *("kube-apiserver", f"--etcd-servers={self._store}", f"--secure-port={self._port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"),
            *(f"--tls-cert-file={self._certificate}", f"--tls-private-key-file={self._key}"),
            *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
            f"--service-account-issuer={self.url}",
            *(signing_flags or key_file_flags(self._key)),
            cwd=self._folder,
        ) as server:
            server.wait_until(lambda: self._has("--raw=/readyz"))
            server.wait_until(lambda: self._has("namespace/default"))
            yield server

    def token(self, account, *flags):
        return run(*self.kubectl, "create", "token", account, *flags).strip()

    def _has(self, what):
        return attempt(*self.kubectl, "get", what).returncode == 0


def key_file_flags(key):
    return f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"
