"""The agent and the command follow a token and a certificate as they are renewed."""

from audited import allow, replace, rule, token_of
from rig import Rig, eventually
from stubs import connect, metric, outcome, pb

REQUEST = pb.SignRequest(key="jwt", padding=pb.PADDING_PKCS1_V15, hash=pb.HASH_SHA256, message=b"a")


def signs(rig: Rig) -> bool:
    return isinstance(outcome(connect(rig.agent_address).Sign, REQUEST), pb.SignResponse)


def test_the_agent_follows_its_token_and_logs_none(rig: Rig) -> None:
    rig.keygen("jwt")
    rig.start_server(allow(rig, rule("reader", operations=["get"]), rule("signer")))
    replace(rig.folder / "token", token_of("stranger"))
    rig.start_agent("--token-file=token")
    assert not signs(rig)
    replace(rig.folder / "token", token_of("signer") + "\r\n")
    assert signs(rig)
    replace(rig.folder / "token", token_of("reader"))
    eventually(lambda: not signs(rig))
    assert not any(token_of(name) in rig.log("agent") for name in ("stranger", "signer", "reader"))


def test_the_agent_follows_its_certificate(rig: Rig) -> None:
    rig.keygen("jwt")
    for name in "localhost", "former", "renewed":
        rig.run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", f"/CN={name}"),
            *("-addext", f"subjectAltName=DNS:{name}"),
            *("-out", f"{name}.crt", "-keyout", f"{name}.key"),
        )
    replace(rig.folder / "clients.crt", rig.run("cat", "former.crt", "renewed.crt"))
    rig.start_server(
        allow(rig, {"identity": "renewed", "keys": ["jwt"], "operations": ["sign"]}),
        *("--tls-cert=localhost.crt", "--tls-key=localhost.key", "--tls-client-ca=clients.crt"),
    )
    rig.start_agent("--tls-ca=localhost.crt", "--tls-cert=former.crt", "--tls-key=former.key")
    assert not signs(rig)
    for kind in "crt", "key":
        (rig.folder / f"renewed.{kind}").replace(rig.folder / f"former.{kind}")
    eventually(lambda: signs(rig))


def test_a_running_load_follows_its_token(rig: Rig) -> None:
    rig.keygen("jwt")
    rig.start_server(allow(rig, rule("signer"), rule("reader", operations=["get"])))
    replace(rig.folder / "token", token_of("signer"))
    flags = ("--batch=1", "--rate=20", "--duration=60s", "--token-file=token")
    rig.start("load", "stampede", "load", "jwt", f"--server={rig.server_address}", *flags)
    eventually(lambda: metric(rig, "server", "stampede_operations_total", code="OK"))
    replace(rig.folder / "token", token_of("reader"))
    eventually(lambda: metric(rig, "server", "stampede_requests_total", code="PERMISSION_DENIED"))
