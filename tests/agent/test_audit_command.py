"""`stampede audit`, on logs that real servers wrote."""

import csv
import io
import itertools
import json

import pytest
from audited import add_to_policy, allow, call, rule, sha256, signing, start, stop
from recipes import write
from rig import opened
from stubs import connect

FORMULA = '=SUM(1,"2")'
USAGE = [(FORMULA, "ca", 1, 0), ("app", "ca", 3, 1), ("app", "plain", 2, 0)]


@pytest.fixture(scope="module")
def logs():
    """The lines of two replicas, each of which did USAGE and stopped."""
    with opened() as rig:
        rig.keygen("ca")
        rig.keygen("plain")
        add_to_policy(rig, "ca", "audit: each")
        for replica in "ab":
            access = allow(rig, rule("app"), rule(FORMULA))
            server = start(rig, access, f"--replica={replica}", log=replica)
            stub = connect(rig.server_address)
            for identity, key, ok, failed in USAGE:
                for version in [1] * ok + [9] * failed:
                    call(stub.Sign, signing(key, key_version=version), identity)
            stop(server)
        return [(rig.folder / name).read_text().splitlines(keepends=True) for name in "ab"]


def audit(rig, lines, *flags):
    return rig.attempt("stampede", "audit", *flags, stdin="".join(lines))


def sums(done, replicas=1):
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)
    return [(r["identity"], r["key"], r["ok"] / replicas, r["failed"] / replicas) for r in rows]


def first_receipt(lines):
    return next(i for i, line in enumerate(lines) if '"audit":"operation"' in line)


def test_a_whole_log_is_summed_and_its_last_hash_given(rig, logs):
    done = audit(rig, logs[0], "--json")

    assert sums(done) == USAGE
    assert "ends with its stop" in done.stderr
    assert sha256(logs[0][-1].strip().encode()) in done.stderr


def test_the_table_and_the_csv_agree_and_a_formula_stays_text(rig, logs):
    rows = [["all", who, "sign", key, str(ok), str(failed)] for who, key, ok, failed in USAGE]
    heading = ["period", "identity", "operation", "key", "ok", "failed"]

    table = [line.split() for line in audit(rig, logs[0]).stdout.splitlines()]
    assert table == [[name.upper() for name in heading], *rows]

    rows[0][1] = "'" + FORMULA
    assert list(csv.reader(io.StringIO(audit(rig, logs[0], "--csv").stdout))) == [heading, *rows]


@pytest.mark.parametrize(("period", "size"), [("month", 7), ("day", 10), ("hour", 13)])
def test_periods_are_named_by_their_start(rig, logs, period, size):
    used = [line for line in map(json.loads, logs[0]) if "operation" in line]

    rows = json.loads(audit(rig, logs[0], "--json", f"--period={period}").stdout)

    assert {row["period"] for row in rows} == {line["time"][:size] for line in used}
    assert sum(row["ok"] for row in rows) == 6


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda line: [], "missing"),
        (lambda line: [line, line], "repeated"),
        (lambda line: [line[:60] + "\n"], "missing"),
        (lambda line: [line.replace('"key":"ca"', '"key":"cb"')], "edited"),
    ],
    ids=["gap", "repeat", "cut", "edit"],
)
def test_damage_fails_with_its_place(rig, logs, damage, words):
    at = first_receipt(logs[0])
    damaged = damage(logs[0][at])
    write(rig, "log", "".join(logs[0][:at] + damaged + logs[0][at + 1 :]))

    done = rig.attempt("stampede", "audit", "log")

    assert done.returncode == 1
    assert done.stderr.startswith((f"log:{at + 1}:", f"log:{at + 2}:"))
    assert words in done.stderr


def test_rotated_files_are_checked_in_the_order_given(rig, logs):
    at = first_receipt(logs[0]) + 1
    for name, part in {"1": logs[0][:at], "2": logs[0][at:-1], "3": logs[0][-1:]}.items():
        write(rig, name, "".join(part))

    assert sums(audit(rig, [], "--json", "1", "2", "3")) == USAGE
    assert audit(rig, [], "1", "3").returncode == 1
    assert audit(rig, [], "1", "3", "2").returncode == 1
    assert audit(rig, [], "2").returncode == 1
    assert "count twice" in audit(rig, [], "1", "2", "3", "1").stderr
    middle = audit(rig, [], "--partial", "2")
    assert middle.returncode == 0
    assert "earlier ones are not checked" in middle.stderr
    assert "ends with no stop" in middle.stderr


def test_replicas_and_the_ordinary_log_may_interleave(rig, logs):
    mixed = itertools.zip_longest(*logs, ["I1230 Serving gRPC\n"], fillvalue="")

    assert sums(audit(rig, itertools.chain(*mixed), "--json"), replicas=2) == USAGE


def test_crlf_and_a_byte_order_mark_are_no_edits(rig, logs):
    lines = ["\ufeff", *(line.replace("\n", "\r\n") for line in logs[0])]

    assert sums(audit(rig, lines, "--json")) == USAGE


@pytest.mark.parametrize(
    ("text", "flags", "code", "words"),
    [
        ("", [], 1, "no line of an audit log"),
        ('hello\n[1]\n{"audit": 5}\n', [], 1, "no line of an audit log"),
        ("x" * (2 << 20), [], 1, "1 MiB"),
        ("", ["absent.jsonl"], 1, "absent.jsonl"),
        ("", ["--period=week"], 2, "--period"),
        ("", ["--csv", "--json"], 2, "--csv"),
    ],
    ids=["empty", "other", "long", "absent", "period", "formats"],
)
def test_bad_input_is_named(rig, text, flags, code, words):
    done = audit(rig, [text], *flags)

    assert (done.returncode, done.stdout) == (code, "")
    assert words in done.stderr


def test_a_restart_after_a_line_that_a_crash_cut_short_is_no_gap(rig, logs):
    at = first_receipt(logs[0]) + 1
    write(rig, "audit.jsonl", "".join(logs[0][:at]) + logs[0][at][:60])
    rig.keygen("ca")
    stop(start(rig, "--replica=a"))

    done = audit(rig, [], "audit.jsonl")

    assert done.returncode == 0, done.stderr
    assert "starts anew with no stop" in done.stderr
