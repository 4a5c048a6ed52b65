"""A real kube-apiserver judges the chart and the sidecar, under the restricted profile."""

import pytest
import yaml
from cluster import Cluster
from support import SIDECAR, attempt, pod_of, render, run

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
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster, cluster.api_server():
        command = cluster.kubectl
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


def test_accepts_the_sidecar(kubectl):
    flags = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    assert "created (server dry run)" in run(*kubectl, "create", *flags, f"--filename={SIDECAR}")


def test_refuses_a_pod_outside_the_restricted_profile(kubectl):
    objects = render()
    del pod_of(objects)["securityContext"]["seccompProfile"]
    assert 'violates PodSecurity "restricted' in dry_run(kubectl, objects).stderr


def test_refuses_an_unknown_field(kubectl):
    objects = render(affinity={"nodeAfinity": {}})
    assert "unknown field" in dry_run(kubectl, objects).stderr
