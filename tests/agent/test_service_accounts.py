"""A real kube-apiserver's service accounts, known by its HTTPS discovery or by its saved keys."""

from audited import allow, call, jwt_rule, replace, signing, start, stop
from cluster import Cluster, key_file_flags
from rig import eventually
from service_accounts import issuer_of, new_account
from stubs import connect
from support import run


def test_a_service_account_signs_through_a_rotation_of_the_clusters_key(rig):
    rig.keygen("ca")
    for name in ("old.key", "new.key"):
        rig.run("openssl", "genrsa", "-out", name, "2048")

    def signs(token):
        return call(connect(rig.server_address).Sign, signing("ca"), token)[0] is not None

    with Cluster(rig.folder) as cluster:
        with cluster.api_server(*key_file_flags("old.key")):
            account = jwt_rule("robot", cluster.url, new_account(cluster, "robot"))
            issuer = issuer_of(rig, cluster)
            old = cluster.token("robot", "--audience=stampede")
            replace(rig.folder / "jwks.json", run(*cluster.kubectl, "get", "--raw=/openid/v1/jwks"))
            saved = {"issuer": cluster.url, "jwks_file": "jwks.json"}
            server = start(rig, allow(rig, account, issuers=[saved]))
            assert signs(old)
            stop(server)

            start(rig, allow(rig, account, issuers=[issuer]))
            eventually(lambda: signs(old))
            assert not signs(cluster.token("robot"))  # That one is for the cluster itself.
            assert not signs(cluster.token("stampede", "--audience=stampede"))
            replace(rig.folder / "token", old)
            rig.start_agent("--token-file=token")
            assert call(connect(rig.agent_address).Sign, signing("ca"))[0]
        assert signs(old)  # While the cluster is down.

        with cluster.api_server(*key_file_flags("new.key")):
            replace(rig.folder / "own.token", cluster.token("stampede"))
            new = cluster.token("robot", "--audience=stampede")
            eventually(lambda: signs(new))
            eventually(lambda: not signs(old))
            replace(rig.folder / "token", new)
            assert call(connect(rig.agent_address).Sign, signing("ca"))[0]
