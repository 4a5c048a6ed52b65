"""A certificate authority's key, from its wrapped birth to the audit after a crash."""

import itertools
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from audited import (
    add_to_policy,
    allow,
    call,
    in_folder,
    jwt_rule,
    lines,
    public_key,
    sha256,
    signing,
    start,
    states,
    stop,
)
from cluster import Cluster
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from recipes import write
from rig import MODULE, eventually
from service_accounts import issuer_of, new_account
from stubs import connect, metric, pb
from wrapping import by_softhsm

RATE, CALLERS, BATCH = 200, 4, 10


@pytest.fixture
def cluster(rig):
    with Cluster(rig.folder) as new, new.api_server():
        yield new


def test_the_audit_accounts_for_every_signature_received(rig, cluster):
    by_softhsm(rig)
    rig.keygen("ca", "--wrapped-passphrase-file=keys/ca.wrapped")
    add_to_policy(rig, "ca", "audit: each")
    rights = {"keys": ["ca"], "operations": ["sign", "get"], "max_rate": RATE}
    account = jwt_rule("issuer", cluster.url, new_account(cluster, "issuer"), **rights)
    access = allow(rig, account, issuers=[issuer_of(rig, cluster)])
    token = cluster.token("issuer", "--audience=stampede")
    write(rig, "token", token)
    server = start(rig, access)
    rig.start_agent("--token-file=token")
    leaf = ["-newkey", "rsa:2048", "-noenc", "-keyout", "leaf.key", "-subj", "/CN=leaf"]
    rig.run("openssl", "req", "-config", "/dev/null", *leaf, "-out", "leaf.csr")
    received = []  # Each signature's version, message and bytes.

    def certify(version):
        root = rig.ask("cert", "ca", "--ca", "--token-file=token")
        write(rig, "ca.crt", root)
        key = ["-engine", "pkcs11", "-CAkeyform", "engine", "-CAkey", "pkcs11:object=ca"]
        command = ["openssl", "x509", "-req", "-in", "leaf.csr", "-CA", "ca.crt", *key]
        issued = rig.run(*command, PKCS11_MODULE_PATH=str(MODULE))
        for each in x509.load_pem_x509_certificates((root + issued).encode()):
            received.append((version, each.tbs_certificate_bytes, each.signature))

    def change(*words, until):
        in_folder(rig, *words)
        server.send_signal(signal.SIGHUP)
        eventually(lambda: until in states(rig.ask("keys", "--token-file=token")).items())

    def load(caller):
        """Signs until the server is gone, or for a minute. Returns whether it went."""
        stub, end = connect(rig.server_address), time.monotonic() + 60
        for serial in itertools.takewhile(lambda _: time.monotonic() < end, range(100_000)):
            items = [signing("ca", f"{caller} {serial} {i}".encode()) for i in range(BATCH)]
            reply, trailers = call(stub.BatchSign, pb.BatchSignRequest(requests=items), token)
            if reply:
                for item, result in zip(items, reply.results, strict=True):
                    received.append((result.key_version, item.message, result.signature))
            elif "stampede-reason" in trailers:
                assert trailers["stampede-reason"] == "QUOTA_EXCEEDED"
                time.sleep(int(trailers["stampede-retry-after-ms"]) / 1000)
            else:
                return True
        return False

    certify(1)
    change("keygen", "ca", until=(("ca", 2), "enabled"))
    change("promote", "ca", "2", until=(("ca", 2), "primary"))
    change("retire", "ca", "1", until=(("ca", 1), "retired"))
    private_keys = ["pkcs11-tool", "--module", MODULE, "--list-objects", "--type=privkey"]
    eventually(lambda: "ca.v1" not in rig.run(*private_keys))
    certify(2)

    began = time.monotonic()
    with ThreadPoolExecutor(CALLERS) as pool:
        ends = pool.map(load, range(CALLERS))
        try:
            refusals = "stampede_refused_requests_total"
            eventually(lambda: metric(rig, "server", refusals, reason="quota"))
            eventually(lambda: len(received) > 2 * RATE)
        finally:
            server.kill()
        assert all(ends)
    assert len(received) - 4 <= RATE * (1 + time.monotonic() - began)
    server.wait()
    stop(start(rig, access))

    keys = {version: public_key(rig, "ca", version) for version in (1, 2)}
    for version, message, signature in received:
        keys[version].verify(signature, message, padding.PKCS1v15(), hashes.SHA256())
    receipts = lines(rig, "operation", identity="issuer", key="ca", outcome="OK")
    recorded = {(line["version"], line["digest"]) for line in receipts}
    assert {(version, sha256(message)) for version, message, _ in received} <= recorded
    report = rig.attempt("stampede", "audit", "audit.jsonl", "--json")
    assert report.returncode == 0, report.stderr
    assert "starts anew with no stop" in report.stderr
    (usage,) = json.loads(report.stdout)
    assert (usage["identity"], usage["key"], usage["ok"]) == ("issuer", "ca", len(receipts))
    assert len(received) <= usage["ok"] <= len(received) + CALLERS * BATCH
    assert all("ENCRYPTED PRIVATE KEY" in path.read_text() for path in rig.keys.glob("*.pem"))
