"""A real kube-apiserver judges the chart, in a namespace that enforces the restricted profile."""

import functools
import json
import secrets

import pytest
import yaml
from support import Daemon, attempt, free_ports, make_certificate, pod_of, render, run

# What a cluster's administrator and controllers would have made.
PREREQUISITES = """
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: nvidia}, handler: nvidia}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: signers}, value: 1000}
"""

# The Prometheus Operator's two kinds are left out, since this server lacks their definitions.
VARIANTS = {
    "default": {},
    "cpu": {"engine": "cpu", "insecure": True, "networkPolicy": {"enabled": False}},
    "options": {
        "engine": "auto",
        "gpu": {"count": 2, "resource": "nvidia.com/mig-3g.40gb", "runtimeClassName": ""},
        "image": {"tag": "next", "pullSecrets": ["pull"]},
        "secrets": {"keys": ["one", "two"], "clientCa": ""},
        "vault": {"enabled": True},
        "bindAddress": "[::]",
        "extraArgs": ["--max-queue", "65536"],
        "nodeSelector": {"pool": "signers"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {}},
        "priorityClassName": "signers",
        "podAnnotations": {"team": "identity"},
        "autoscaling": {"enabled": True},
        "dashboard": {"enabled": True},
    },
}


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """The start of a command line for the running server."""
    folder = tmp_path_factory.mktemp("cluster")
    store_port, peer_port, port = free_ports(3)
    store, peer = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{peer_port}"
    certificate, key = make_certificate(folder, "api", "IP:127.0.0.1")
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(certificate)}
    configuration = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(configuration))
    command = ("kubectl", f"--kubeconfig={folder / 'kubeconfig'}")

    start = functools.partial(Daemon, cwd=folder)
    with (
        start(
            *("etcd", f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            f"--initial-cluster=default={peer}",
        ),
        start(
            *("kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"),
            *(f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"),
            *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            "--service-account-issuer=test",
        ) as server,
    ):
        server.wait_until(lambda: attempt(*command, "get", "--raw=/readyz").returncode == 0)
        server.wait_until(lambda: attempt(*command, "get", "namespace/default").returncode == 0)
        run(*command, "label", "namespace/default", "pod-security.kubernetes.io/enforce=restricted")
        run(*command, "create", "--filename=-", input=PREREQUISITES)
        yield command


def dry_run(kubectl, objects):
    # The profile is enforced on pods alone, and no controller is here to make one.
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": pod_of(objects)}
    return attempt(
        *(*kubectl, "create", "--dry-run=server", "--validate=strict", "--warnings-as-errors"),
        "--filename=-",
        input=yaml.safe_dump_all([*objects.values(), pod]),
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_accepts(kubectl, variant):
    objects = render(**VARIANTS[variant])
    result = dry_run(kubectl, objects)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("created (server dry run)") == len(objects) + 1


def test_refuses_a_pod_outside_the_restricted_profile(kubectl):
    objects = render()
    del pod_of(objects)["securityContext"]["seccompProfile"]
    assert 'violates PodSecurity "restricted' in dry_run(kubectl, objects).stderr


def test_refuses_an_unknown_field(kubectl):
    objects = render(affinity={"nodeAfinity": {}})
    assert "unknown field" in dry_run(kubectl, objects).stderr
