"""`--unwrap-command`, with real guards and with scripts that count or fail."""

import signal

import pytest
from audited import in_folder, public_key, replace, signing, start, states
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from recipes import write
from rig import eventually
from stubs import connect, metric, outcome
from wrapping import by_softhsm, by_vault

WRAPPED = "--wrapped-passphrase-file=keys/ca.wrapped"
PASSPHRASE = "CORRECT-HORSE"


@pytest.fixture
def scripted(rig):
    """The command upper-cases its input, notes each run, and fails while `down` exists."""
    rig.keys.mkdir(mode=0o700)
    write(rig, "keys/ca.wrapped", PASSPHRASE.lower())
    script = "echo >>runs; tr a-z A-Z; if [ -e down ]; then echo KMS is down >&2; exit 3; fi"
    rig.variables["STAMPEDE_UNWRAP_COMMAND"] = f"sh -c '{script}'"
    rig.keygen("ca", WRAPPED)


@pytest.mark.parametrize("wrap", [by_vault, by_softhsm])
def test_a_real_guard_opens_keys_that_are_never_clear_on_disk(rig, wrap):
    wrap(rig)
    own = rsa.generate_private_key(65537, 2048)
    pem = own.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    rig.keygen("ca", WRAPPED)
    rig.run("stampede", "import", "own", "--keys=keys", WRAPPED, stdin=pem.decode())
    command = rig.variables.pop("STAMPEDE_UNWRAP_COMMAND")

    start(rig, f"--unwrap-command={command}")

    stub = connect(rig.server_address)
    assert len(stub.Sign(signing("ca")).signature) == 256
    wanted = own.sign(b"hello", padding.PKCS1v15(), hashes.SHA256())
    assert stub.Sign(signing("own")).signature == wanted
    assert "ca.wrapped" not in rig.log("server")
    files = {path.name: path.read_bytes() for path in rig.keys.iterdir()}
    assert files.keys() == {"ca.wrapped", "ca.pem", "ca.yaml", "own.pem", "own.yaml"}
    for name in ("ca.pem", "own.pem"):
        with pytest.raises(TypeError, match="encrypted"):
            serialization.load_pem_private_key(files[name], None)
    unguarded = rig.attempt("stampede-server", "--check", "--keys=keys")
    assert (unguarded.returncode, "needs --unwrap-command" in unguarded.stderr) == (1, True)


@pytest.mark.usefixtures("scripted")
def test_a_shared_passphrase_takes_one_run_and_encrypts_later_versions(rig):
    rig.keygen("other", WRAPPED)
    rig.keygen("ca")
    write(rig, "runs", "")

    start(rig)

    assert len(states(rig.ask("keys"))) == 3
    assert (rig.folder / "runs").read_text() == "\n"
    later = (rig.keys / "ca.v2.pem").read_bytes()
    opened = serialization.load_pem_private_key(later, PASSPHRASE.encode())
    assert opened.public_key() == public_key(rig, "ca", 2)


@pytest.mark.usefixtures("scripted")
def test_a_failing_command_leaves_the_serving_keys(rig):
    server = start(rig)
    stub = connect(rig.server_address)
    write(rig, "down", "")

    replace(rig.keys / "ca.wrapped", PASSPHRASE.title())
    server.send_signal(signal.SIGHUP)

    eventually(lambda: "KMS is down" in rig.log("server"))
    assert "exited with 3" in rig.log("server")
    assert stub.Sign(signing("ca")).signature
    eventually(lambda: metric(rig, "server", "stampede_keys_in_error") == 1)
    assert PASSPHRASE not in rig.log("server") + (rig.folder / "audit.jsonl").read_text()

    (rig.folder / "down").unlink()

    def recovers():
        server.send_signal(signal.SIGHUP)
        return metric(rig, "server", "stampede_keys_in_error") == 0

    eventually(recovers)


@pytest.mark.usefixtures("scripted")
def test_a_version_can_be_disabled_while_the_guard_is_down(rig):
    start(rig)
    write(rig, "down", "")

    in_folder(rig, "disable", "ca", "1")

    stub = connect(rig.server_address)
    refusal = ("FAILED_PRECONDITION", "VERSION_DISABLED")
    eventually(lambda: outcome(stub.Sign, signing("ca")) == refusal)


@pytest.mark.usefixtures("scripted")
@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("no-such-program", 1, "no-such-program"),
        ("false", 1, "exited with 1"),
        ("true", 1, "printed nothing"),
        ("yes", 1, "printed over"),
        ("cat | cat", 1, "exited with 1"),
        ("echo 'unpaired", 2, "quotation marks"),
    ],
)
def test_a_bad_command_is_named_and_writes_no_key(rig, command, code, words):
    before = set(rig.keys.iterdir())

    for program in (["stampede", "keygen", "new", WRAPPED], ["stampede-server", "--check"]):
        done = rig.attempt(*program, "--keys=keys", f"--unwrap-command={command}")
        assert done.returncode == code
        assert words in done.stderr
        assert "--unwrap-command" in done.stderr
    assert set(rig.keys.iterdir()) == before


@pytest.mark.usefixtures("scripted")
@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("wrapped_passphrase_file: absent", "wrapped_passphrase_file does not exist"),
        ("wrapped_passphrase_file: ca.wrapped\npassphrase_file: ca.wrapped", "keep only one"),
        ("wrapped_passphrase_file: ca.yaml", "passphrase"),
        ("unwrap_command: cat", "unwrap_command"),
    ],
)
def test_a_bad_policy_is_named(rig, policy, words):
    write(rig, "keys/ca.yaml", policy)

    done = rig.attempt("stampede", "keys", "--keys=keys")

    assert done.returncode == 1
    assert words in done.stderr


@pytest.mark.usefixtures("scripted")
def test_a_wrong_answer_is_not_kept_and_a_hung_command_holds_up_no_stop(rig):
    (rig.keys / "ca.wrapped").rename(rig.folder / "ca.wrapped")
    for name in ("ca.pem", "ca.yaml"):
        (rig.keys / name).rename(rig.folder / name)
    write(rig, "script", "echo null")
    server = start(rig, "--unwrap-command=sh script")
    for name in ("ca.wrapped", "ca.yaml", "ca.pem"):
        (rig.folder / name).rename(rig.keys / name)
    eventually(lambda: "Not reloaded" in rig.log("server"))

    write(rig, "script", "tr a-z A-Z")
    eventually(lambda: server.send_signal(signal.SIGHUP) or states(rig.ask("keys")))

    write(rig, "script", "touch hung; sleep 60")
    replace(rig.keys / "ca.wrapped", "another")
    eventually((rig.folder / "hung").exists)
    server.terminate()
    assert server.wait() == 0  # Past 25 s it would be 142.
