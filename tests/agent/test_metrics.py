"""The metrics of use, of keys' ages, of the engines' load and of the process."""

import os
import re
import time

import pytest
from audited import add_to_policy, allow, call, in_folder, post, replace, rule, signing, start
from rig import eventually
from stubs import connect, fetch, metric, pb

DAY = 86400


def test_no_name_is_shown_unless_asked(rig):
    rig.keygen("payroll")
    start(rig, allow(rig, rule("accounts")))
    assert call(connect(rig.server_address).Sign, signing("payroll"), "accounts")[0]

    assert not re.search("payroll|accounts", fetch(rig, "server", "/metrics")[1])


def test_names_past_the_bound_share_a_series(rig):
    odd = 'a "b"\\\nc'
    for name in "abc":
        rig.keygen(name)
    add_to_policy(rig, "a", "audit: each")
    start(rig, allow(rig, *map(rule, (odd, "second", "third"))), "--usage-metrics=2")
    stub = connect(rig.server_address)

    def count(kind, name, outcome="ok"):
        series = f"stampede_{kind}_operations_total"
        return metric(rig, "server", series, **{kind: name}, operation="sign", outcome=outcome)

    items = [signing("a"), signing("a"), signing("a", kid="wrong"), signing("absent")]
    assert call(stub.BatchSign, pb.BatchSignRequest(requests=items), odd)[0]
    assert post(rig, "sign/b", {"input": "aGk="}, "second")[0] == 200
    assert [count("key", "a"), count("key", "a", "failed"), count("key", "b")] == [2, 1, 1]
    assert call(stub.Sign, signing("c"), "third")[0]

    assert count("identity", r"a \"b\"\\\nc") == 2
    assert count("key", "(other)") == count("identity", "(other)") == 1
    assert not re.search('absent|third|key="c"', fetch(rig, "server", "/metrics")[1])


def test_the_oldest_primary_is_dated_by_its_mark_or_else_its_file(rig):
    def days():
        return metric(rig, "server", "stampede_oldest_primary_age_seconds") // DAY

    rig.keygen("marked")
    rig.run("openssl", "genrsa", "-out", "keys/plain.pem", "2048")
    for name, age in (("marked", 900), ("plain", 30)):
        os.utime(rig.keys / f"{name}.pem", (0, time.time() - age * DAY))
    start(rig)
    assert days() == 30

    marked = rig.keys / "marked.pem"
    then = time.strftime("%FT%TZ", time.gmtime(time.time() - 400 * DAY))
    replace(marked, re.sub(r"(?<=Stampede created: )\S+", then, marked.read_text()))
    eventually(lambda: days() == 400)

    rig.keygen("marked")
    in_folder(rig, "promote", "marked", "2")
    eventually(lambda: days() == 30)


def test_utilization_follows_the_load(rig):
    rig.keygen("ca")
    start(rig)
    assert metric(rig, "server", "stampede_engine_utilization", engine="cpu") == 0

    rig.ask("load", "--batch=64", "--concurrency=4", "--warmup=0", "--duration=3s")

    assert 0.1 < metric(rig, "server", "stampede_engine_utilization", engine="cpu") <= 1


def test_the_process_metrics_agree_with_the_kernel(rig):
    rig.keygen("ca")
    began = time.time()
    server = start(rig)
    with open(f"/proc/{server.pid}/status") as file:
        status = dict(re.findall(r"^(\w+):\s+(\d+)", file.read(), re.MULTILINE))

    def value(name):
        return metric(rig, "server", f"process_{name}")

    assert began <= value("start_time_seconds") <= time.time()
    assert value("resident_memory_bytes") == pytest.approx(int(status["VmRSS"]) * 1024, rel=0.5)
    assert value("virtual_memory_bytes") == pytest.approx(int(status["VmSize"]) * 1024, rel=0.5)
    assert value("threads") == pytest.approx(int(status["Threads"]), rel=0.5)
    assert 0 < value("cpu_seconds_total") < (time.time() - began) * os.cpu_count()
    assert 5 < value("open_fds") < value("max_fds")
