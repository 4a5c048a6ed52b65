"""Access rules that match a JWT: what is accepted, and how the issuer's keys are followed."""

import json
import signal
import socket
import time

import grpc
import pytest
from audited import allow, bearer, call, jwt_rule, lines, post, replace, rule, signing, start, stop
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from issuer import DISCOVERY, KEYS, jwk, mint, serving
from rig import eventually
from stubs import connect, metric, pb

CI, JOB = "ci", jwt_rule("job", "ci", "job")
FROM_FILE = [{"issuer": CI, "jwks_file": "jwks.json"}]
OTHER_KEY = rsa.generate_private_key(65537, 2048)


@pytest.fixture(autouse=True)
def key(rig):
    rig.keygen("ca")
    publish(rig, *map(jwk, KEYS))


def publish(rig, *keys):
    replace(rig.folder / "jwks.json", json.dumps({"keys": keys}))


def verdict(rig, token):
    """OK, or the code and the message."""
    try:
        connect(rig.server_address).Sign(signing("ca"), metadata=bearer(token), timeout=30)
    except grpc.RpcError as error:
        return f"{error.code().name}: {error.details()}"
    return "OK"


def settled(rig, token):
    """The verdict once the server has fetched the keys."""
    return eventually(lambda: "is fetching" not in (found := verdict(rig, token)) and found)


def test_every_algorithm_passes_on_both_ports_and_is_audited_by_name(rig):
    server = start(rig, allow(rig, JOB, issuers=FROM_FILE))
    for algorithm in (
        family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")
    ):
        assert verdict(rig, mint(CI, algorithm)) == "OK"
    assert verdict(rig, mint(CI, "ES384", headers={"kid": None}, aud=["a", "stampede"])) == "OK"
    assert verdict(rig, mint(CI, nbf=time.time() + 30)) == "OK"
    assert verdict(rig, mint(CI, more="x" * 11_900)) == "OK"  # Near 16 KiB.
    assert post(rig, "sign/ca", {"input": "aGk="}, mint(CI))[0] == 200
    assert post(rig, "sign/ca", {"input": "aGk="}, mint(CI, key=OTHER_KEY))[0] == 403
    stop(server)

    assert sum(line["ok"] for line in lines(rig, "usage", identity="job")) == 13


@pytest.mark.filterwarnings("ignore:The RSA key is 1024 bits")
def test_a_bad_token_is_refused_with_its_cause_and_never_logged(rig):
    narrow = [jwk("pss", OTHER_KEY, alg="PS256"), jwk("enc", OTHER_KEY, use="enc")]
    narrow.append(jwk("svid", OTHER_KEY, use="x509-svid"))
    narrow.append(jwk("weak", weak := rsa.generate_private_key(65537, 1024)))
    publish(rig, *map(jwk, KEYS), *narrow)
    elsewhere = jwt_rule("elsewhere", "other", "stranger")
    issuers = [*FROM_FILE, {"issuer": "other", "jwks_file": "jwks.json"}]
    server = start(rig, allow(rig, JOB, elsewhere, issuers=issuers))
    header, claims, signature = mint(CI).split(".")
    unsigned = "eyJhbGciOiJub25lIn0"  # {"alg":"none"}
    tokens = {
        mint(CI, exp=time.time() - 1): "expired at",
        mint(CI, exp=None): "exp is missing",
        mint(CI, exp="4000000000"): "exp is missing",
        mint(CI, exp=1e300): "exp is missing",
        mint(CI, nbf=time.time() + 120): "not valid before",
        mint(CI, aud=None): "aud is missing",
        mint(CI, aud=[]): "aud is missing",
        mint(CI, aud="Stampede"): 'audience, "Stampede"',
        mint(CI, sub="job:more"): 'subject, "job:more"',
        mint(CI, sub="stranger"): 'subject, "stranger"',
        mint(CI, sub=None): "sub is missing",
        mint("ci/"): "no rule has the JWT's issuer",
        mint(CI, key=OTHER_KEY): "signature is wrong",
        mint(CI, key=OTHER_KEY, headers={"jwk": jwk("RSA", OTHER_KEY)}): "signature is wrong",
        mint(CI, "HS256", key=json.dumps(jwk("RSA")["n"])): "alg is not",
        mint(CI, "ES256", headers={"kid": "RSA"}): "no key for its kid",
        mint(CI, headers={"crit": ["b"], "b": 1}): "crit",
        f"{unsigned}.{claims}.": "alg is not",
        f"{header}.{claims}.": "signature is wrong",
        f"{header}.{claims}.!": "signature is not base64url",
        f"{header}.{mint(CI, jti=1).split('.')[1]}.{signature}": "signature is wrong",
        f"{header}.{claims}.{signature}==": "signature is not base64url",
        f"{header}.W10.{signature}": "claims are not",
        f"!.{claims}.{signature}": "header is not",
        f"{header}.{claims}": "not known",
    }
    for kid, signer in (
        ("pss", OTHER_KEY),
        ("enc", OTHER_KEY),
        ("svid", OTHER_KEY),
        ("weak", weak),
    ):
        tokens[mint(CI, key=signer, headers={"kid": kid})] = "no key for its kid"

    for token, cause in tokens.items():
        answer = settled(rig, token)
        assert answer.startswith("UNAUTHENTICATED") and cause in answer, (answer, cause)

    stop(server)
    logs = rig.log("server") + (rig.folder / "audit.jsonl").read_text()
    assert claims not in logs and signature not in logs


def test_rules_add_up_by_audience_and_share_a_quota(rig):
    signer = JOB | {"operations": ["sign"], "max_rate": 1}
    reader = jwt_rule("job", CI, "job", audience="reader", operations=["get"])
    start(rig, allow(rig, signer, reader, issuers=FROM_FILE))
    stub, both = connect(rig.server_address), mint(CI, aud=["reader", "stampede"])

    assert verdict(rig, mint(CI, aud="reader")).startswith("PERMISSION_DENIED")
    assert call(stub.GetKey, pb.GetKeyRequest(key="ca"), both)[0]
    assert call(stub.BatchSign, pb.BatchSignRequest(requests=[signing("ca")] * 100), both)[0]
    assert verdict(rig, mint(CI)).startswith("RESOURCE_EXHAUSTED")


def test_a_known_token_ends_with_its_time_its_key_or_its_rule(rig):
    start(rig, allow(rig, JOB, issuers=FROM_FILE))
    expiry = time.time() + 5
    brief, by_rsa, by_ec = mint(CI, "ES256", exp=expiry), mint(CI), mint(CI, "ES256")
    assert [verdict(rig, token) for token in (brief, by_rsa, by_ec)] == ["OK"] * 3
    time.sleep(max(0, expiry - time.time()))
    assert "expired" in verdict(rig, brief)

    publish(rig, jwk("ES256"), jwk("RSA", OTHER_KEY))
    eventually(lambda: "signature is wrong" in verdict(rig, by_rsa))

    # A bad file keeps the keys, and holds up no revocation.
    replace(rig.folder / "jwks.json", "{")
    eventually(lambda: "jwks.json: it is not a JWK Set" in rig.log("server"))
    assert verdict(rig, mint(CI, "ES256")) == "OK"
    allow(rig, jwt_rule("other", CI, "other"), issuers=FROM_FILE)
    eventually(lambda: "no rule has" in verdict(rig, by_ec))
    (revoked,) = eventually(lambda: lines(rig, "change", action="revoked"))
    assert "sign on * by a JWT from ci of job for stampede" in revoked["detail"]


def test_new_rules_wait_for_the_file_that_they_name(rig):
    server = start(rig, allow(rig, rule("app")))
    allow(rig, JOB, issuers=[{"issuer": CI, "jwks_file": "later.json"}])
    server.send_signal(signal.SIGHUP)
    eventually(lambda: "later.json" in rig.log("server"))
    assert verdict(rig, "app") == "OK"

    text = json.dumps({"keys": [jwk("RSA")]}, indent=1).replace("\n", "\r\n")
    (rig.folder / "later.json").write_text(text, encoding="utf-16")
    eventually(lambda: verdict(rig, mint(CI)) == "OK")
    assert metric(rig, "server", "stampede_reload_failures_total", source="access") == 1


def test_discovery_follows_a_rotation_and_outlasts_an_outage(rig):
    with serving(rig.folder) as issuer:
        access = allow(rig, jwt_rule("job", issuer.url, "job"))
        rig.run("stampede-server", "--check", "--keys=keys", access)
        assert not issuer.asked
        start(rig, access, SSL_CERT_FILE="issuer.crt")
        assert settled(rig, mint(issuer.url)) == "OK"

        issuer.pages["/keys?v=1"] = {"keys": [jwk("ES256")]}
        time.sleep(2)  # The pause between fetches.
        issuer.delay = 0.2  # Longer than the command's own back-offs.
        replace(rig.folder / "token", mint(issuer.url, "ES256"))
        rig.ask("sign", "ca", "token", "--token-file=token", "-o", "signature")
        assert "no key" in settled(rig, mint(issuer.url))

        issuer.pages.clear()
        eventually(lambda: "cannot read the keys" in verdict(rig, mint(issuer.url)))
        _, trailers = call(connect(rig.server_address).Sign, signing("ca"), mint(issuer.url))
        assert trailers["stampede-reason"] == "ISSUER_UNAVAILABLE"
        assert trailers["stampede-retry-after-ms"] == "750"
        assert verdict(rig, mint(issuer.url, "ES256")) == "OK"
        eventually(lambda: f'{DISCOVERY}": it answered HTTP 404' in rig.log("server"))

        mistyped = {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/mistyped"}
        allow(rig, jwt_rule("job", issuer.url, "job"), issuers=[mistyped])
        eventually(lambda: "/mistyped" in rig.log("server"))
        assert verdict(rig, mint(issuer.url, "ES256")) == "OK"


def test_a_fetch_that_began_before_a_key_was_named_does_not_refuse_it(rig):
    with serving(rig.folder) as issuer:
        start(rig, allow(rig, JOB, issuers=[issuer.entry]))
        assert "no key" in settled(rig, mint(CI, headers={"kid": "a stranger's"}))

        issuer.pages["/keys?v=1"] = {"keys": [jwk("ES256")]}
        assert settled(rig, mint(CI, "ES256")) == "OK"


def test_a_key_that_was_named_before_it_was_published_is_looked_for_again(rig):
    with serving(rig.folder) as issuer:
        start(rig, allow(rig, JOB, issuers=[issuer.entry]))
        assert "no key" in settled(rig, mint(CI, "ES256"))
        asked = len(issuer.asked)
        eventually(lambda: len(issuer.asked) > asked)  # That refusal brought one more fetch.
        time.sleep(15.5)

        issuer.pages["/keys?v=1"] = {"keys": [jwk("ES256")]}
        assert settled(rig, mint(CI, "ES256")) == "OK"


def test_a_client_that_returns_from_other_replicas_learns_that_its_key_is_unknown(rig):
    with serving(rig.folder) as issuer:
        start(rig, allow(rig, JOB, issuers=[issuer.entry]))
        assert settled(rig, mint(CI)) == "OK"
        asked = len(issuer.asked)
        assert "is fetching" in verdict(rig, mint(CI, "ES256"))
        eventually(lambda: len(issuer.asked) > asked)
        time.sleep(3)

        assert verdict(rig, mint(CI, "ES256")).startswith("UNAUTHENTICATED")


def test_a_key_that_is_withdrawn_while_the_entry_changes_stays_withdrawn(rig):
    with serving(rig.folder) as issuer:
        start(rig, allow(rig, JOB, issuers=[issuer.entry]))
        assert settled(rig, mint(CI)) == "OK"
        time.sleep(2)  # The pause between fetches.
        allow(rig, JOB, rule("app"), issuers=[issuer.entry])
        eventually(lambda: verdict(rig, "app") == "OK")  # So the server has just looked.
        allow(rig, JOB, issuers=[issuer.entry | {"jwks_uri": f"{issuer.url}/mistyped"}])
        time.sleep(1.2)  # It has read the file, and waits for it to settle.
        issuer.pages["/keys?v=1"] = {"keys": [jwk("ES256")]}
        withdrawn = settled(rig, mint(CI, "ES256")) == "OK"

        eventually(lambda: "/mistyped" in rig.log("server"))
        if not withdrawn:
            pytest.skip("the entry changed before the withdrawal was fetched")
        assert "cannot read the keys" in verdict(rig, mint(CI))


def test_a_token_with_no_kid_is_tried_with_eight_keys_at_most(rig):
    others = [jwk(str(number), OTHER_KEY) for number in range(7)]
    publish(rig, *others, jwk("RSA"), jwk("ES256"))
    start(rig, allow(rig, JOB, issuers=FROM_FILE))
    assert verdict(rig, mint(CI, headers={"kid": None})) == "OK"

    publish(rig, *others, jwk("RSA"), jwk("ninth", OTHER_KEY))
    eventually(lambda: "needs a kid" in verdict(rig, mint(CI, headers={"kid": None})))
    assert verdict(rig, mint(CI)) == "OK"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("untrusted", "certificate verify failed"),
        ("misnamed", "certificate verify failed"),
        ("impostor", 'it is for the issuer "other"'),
        ("plaintext", "not an HTTPS URL"),
        ("huge", "limit exceeded"),
    ],
)
def test_no_key_comes_from_a_doubtful_issuer(rig, fault, cause):
    with serving(rig.folder, "DNS:other.test" if fault == "misnamed" else "IP:127.0.0.1") as issuer:
        issuer.pages[DISCOVERY] |= {
            "impostor": {"issuer": "other"},
            "plaintext": {"jwks_uri": issuer.url.replace("https", "http")},
            "huge": {"more": "x" * 2**20},
        }.get(fault, {})
        trust = [] if fault == "untrusted" else [{"issuer": issuer.url, "ca_file": "issuer.crt"}]
        start(rig, allow(rig, jwt_rule("job", issuer.url, "job"), issuers=trust))

        assert verdict(rig, mint(issuer.url)).startswith("UNAVAILABLE")
        eventually(lambda: cause in rig.log("server"))


def test_a_flood_of_bad_tokens_spares_other_callers_and_the_issuer(rig):
    with serving(rig.folder) as issuer:
        start(rig, allow(rig, JOB, rule("app"), issuers=[issuer.entry]))
        assert settled(rig, mint(CI)) == "OK"
        began, flood = time.monotonic(), connect(rig.server_address)
        bad = [mint(CI, key=OTHER_KEY), mint(CI, headers={"kid": "unknown"})]
        calls = [flood.Sign.future(signing("ca"), metadata=bearer(each)) for each in bad * 1500]

        assert [verdict(rig, "app"), verdict(rig, mint(CI))] == ["OK", "OK"]

        assert {each.code().name for each in calls} <= {
            "UNAUTHENTICATED",
            "RESOURCE_EXHAUSTED",
            "UNAVAILABLE",
        }
        assert len(issuer.asked) <= 2 + (time.monotonic() - began) / 2


def test_a_full_queue_of_tokens_is_counted_and_those_who_left_it_are_not_verified(rig):
    publish(rig, *(jwk(str(number), KEYS["ES384"]) for number in range(8)))
    start(rig, allow(rig, JOB, issuers=FROM_FILE))
    costly = mint(CI, "ES384", ec.generate_private_key(ec.SECP384R1()), {"kid": None})
    flood = connect(rig.server_address)
    calls = [flood.Sign.future(signing("ca"), metadata=bearer(costly)) for _ in range(1000)]
    eventually(
        lambda: metric(rig, "server", "stampede_refused_requests_total", reason="queue_full")
    )

    for each in calls:
        each.cancel()
    eventually(lambda: metric(rig, "server", "stampede_requests_total", code="CANCELLED"))


def test_no_call_waits_for_an_issuer_that_stalls(rig):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        entry = {"issuer": CI, "jwks_uri": f"https://127.0.0.1:{silent.getsockname()[1]}"}
        server = start(rig, allow(rig, JOB, issuers=[entry]))

        # Once the fetch had given up, the message would be another.
        assert "is fetching" in verdict(rig, mint(CI))
        stop(server)
        assert "in time" not in rig.log("server")


def test_reflection_takes_a_new_token(rig):
    start(rig, allow(rig, JOB, issuers=FROM_FILE))
    with grpc.insecure_channel(rig.server_address) as channel:
        ask = channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
        list_services = [b"\x3a\x00"]
        assert b"SignerService" in next(ask(iter(list_services), metadata=bearer(mint(CI))))
        with pytest.raises(grpc.RpcError, match="signature is wrong"):
            next(ask(iter(list_services), metadata=bearer(mint(CI, key=OTHER_KEY))))


@pytest.mark.parametrize(
    ("rules", "issuers", "cause"),
    [
        ([JOB], [], "not an https:// URL"),
        ([JOB | {"jwt": {"issuer": CI, "subject": "job"}}], FROM_FILE, "lacks `audience`"),
        ([JOB | {"jwt": JOB["jwt"] | {"aud": "a"}}], FROM_FILE, "aud"),
        ([jwt_rule("job", CI, "repo:*")], FROM_FILE, "cannot have a *"),
        ([JOB | rule("job")], FROM_FILE, "token_sha256 or jwt"),
        ([JOB, JOB | {"identity": "twin"}], FROM_FILE, 'already belongs to "job"'),
        ([JOB], FROM_FILE * 2, "listed twice"),
        ([JOB], [{"issuer": CI, "jwks_uri": "http://127.0.0.1:1"}], "jwks_uri is not"),
        ([JOB], [FROM_FILE[0] | {"ca_file": "ca.crt"}], "nothing is fetched"),
        ([JOB], [{"issuer": CI, "jwks_file": "keys/ca.pem"}], "not a JWK Set"),
        (
            [JOB],
            [{"issuer": CI, "jwks_uri": "https://127.0.0.1:1", "token_file": "keys/ca.pem"}],
            "does not hold a JWT of this issuer",
        ),
    ],
)
def test_a_wrong_field_is_named(rig, rules, issuers, cause):
    access = allow(rig, *rules, issuers=issuers)

    done = rig.attempt("stampede-server", "--check", "--keys=keys", access)

    assert done.returncode == 1
    assert cause in done.stderr
