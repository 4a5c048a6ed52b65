"""The client under the real gevent and eventlet, each in a process of its own."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from joserfc import jwk, jwt

from certificates import issue
from local_keys import FIRST, expected
from servers import PACKAGE, fetch

SIGNATURE = expected(b"a").hex()

pytestmark = pytest.mark.parametrize("library", ["gevent", "eventlet"])


@pytest.fixture
def start(cleanup):
    def start(*arguments, **variables):
        program = subprocess.Popen(
            [sys.executable, "-W", "ignore", *arguments],
            cwd=PACKAGE,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            text=True,
        )
        cleanup.enter_context(program)
        cleanup.callback(program.kill)
        return program

    return start


def rest_of(program):
    lines = program.stdout.read().split()
    assert program.wait() == 0
    return lines


def test_the_django_example_issues_tokens(library, start, server):
    example = start(f"examples/serve_{library}.py", SIGNER=server.address)
    url = f"http://127.0.0.1:{int(example.stdout.readline())}/token?subject="
    subjects = [f"user-{number}" for number in range(16)]
    with ThreadPoolExecutor(8) as threads:
        tokens = list(threads.map(lambda subject: fetch(url + subject), subjects))
    published = jwk.KeySet.import_key_set(json.loads(server.get("/jwks/jwt")))
    assert [jwt.decode(token, published).claims["sub"] for token in tokens] == subjects


def test_greenlets_share_batches_and_descriptors(library, start, relay):
    program = start("tests/green_program.py", library, "crowd", relay.address)
    assert rest_of(program) == [SIGNATURE] * 300
    assert max(relay.batch_sizes()) > 1


def test_a_stalled_call_holds_up_no_other_greenlet(library, start, relay):
    relay.open.clear()
    program = start("tests/green_program.py", library, "stalled", relay.address)
    assert program.stdout.readline().strip() == "DEADLINE_EXCEEDED"
    relay.open.set()
    assert rest_of(program) == [SIGNATURE]


@pytest.mark.parametrize("variables", [{}, {"GRPC_ENABLE_FORK_SUPPORT": "1"}])
def test_parent_and_child_sign_after_a_fork(library, start, server, variables, capfd):
    program = start("tests/green_program.py", library, "fork", server.address, **variables)
    assert rest_of(program) == [SIGNATURE] * 3
    assert "Traceback" not in capfd.readouterr().err


def test_a_rejected_handshake_is_named(library, start, start_server, tmp_path):
    issue(tmp_path, "own")
    flags = ("--tls-cert", tmp_path / "own.crt", "--tls-key", tmp_path / "own.key")
    secure = start_server({"jwt.pem": FIRST}, *flags)
    program = start("tests/green_program.py", library, "report", secure.address)
    assert rest_of(program) == ["HANDSHAKE_FAILED"]
