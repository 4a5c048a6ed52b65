"""Identities from a real kube-apiserver."""

from audited import replace
from support import run


def new_account(cluster, name):
    """Returns its tokens' subject."""
    run(*cluster.kubectl, "create", "serviceaccount", name)
    return f"system:serviceaccount:default:{name}"


def issuer_of(rig, cluster):
    """The access file's entry. A cluster shows its keys only to its own service accounts."""
    new_account(cluster, "stampede")
    replace(rig.folder / "own.token", cluster.token("stampede"))
    return {"issuer": cluster.url, "ca_file": "api.crt", "token_file": "own.token"}
