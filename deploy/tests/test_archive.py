"""The bundle as a release: packed, unpacked elsewhere, and run with an empty environment."""

import os
import re
import shlex
import stat

import pytest
from support import (
    ANY_LOOPBACK_PORTS,
    DEPLOY,
    ROOT,
    Daemon,
    assert_module_finds_keys,
    assert_signs,
    attempt,
    require,
    run,
    serving_addresses,
)

GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv)\.so\.\d|.*/ld-linux-x86-64\.so\.2")
UNIT = DEPLOY / "systemd/stampede.service"
AGENT_UNIT = DEPLOY / "systemd/stampede-agent.service"
MODULE = "opt/stampede/lib/libstampede-pkcs11.so"


@pytest.fixture(scope="module")
def host(tmp_path_factory, bundle):
    """Stands for / on a machine that has the archive and a key where the unit expects them."""
    root = tmp_path_factory.mktemp("host")
    release = root / "opt/stampede"
    release.mkdir(parents=True)
    run("tar", "-C", bundle, "-cf", root / "stampede.tar", ".")
    run("tar", "-C", release, "--no-same-owner", "-xf", root / "stampede.tar")
    run(release / "bin/stampede", "keygen", "jwt", "--keys", root / "etc/stampede/keys", env={})
    return root


@pytest.fixture(scope="module")
def programs(host):
    return host / "opt/stampede/bin"


def unit_under(host, unit=UNIT):
    return re.sub(r"/(opt|etc)/stampede", rf"{host}\g<0>", unit.read_text())


def settings(name, unit=None):
    return re.findall(rf"^{name}=(.*)", unit or UNIT.read_text(), re.MULTILINE)


def test_takes_nothing_but_glibc_from_the_machine(programs):
    for program in programs.iterdir():
        libraries = re.findall(r"(\S+) => (\S+)", run("ldd", program))
        assert libraries
        for name, path in libraries:
            assert GLIBC.fullmatch(name) or path.startswith(str(programs.parent)), (name, path)


@pytest.mark.parametrize(("name", "topic"), [("stampede", "keygen"), ("stampede-server", "--keys")])
def test_has_version_and_help(programs, name, topic):
    assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", run(programs / name, "--version", env={}))
    assert topic in run(programs / name, "--help", env={})


def test_unit_serves_on_a_socket_for_its_group_alone_and_stops(host, programs, tmp_path):
    (folder,), (mode,) = settings("RuntimeDirectory"), settings("RuntimeDirectoryMode")
    assert int(mode, 8) & 0o027 == 0
    # A relative path keeps within the length of a socket's name.
    (tmp_path / folder).mkdir()
    environment = dict(each.replace(":/run/", ":").split("=") for each in settings("Environment"))
    command = shlex.split(settings("ExecStart", unit_under(host))[0])
    command += ["--http-listen=127.0.0.1:0", "--engine=cpu"]
    umask = int(settings("UMask")[0], 8)
    with Daemon(*command, env=environment, cwd=tmp_path, umask=umask) as server:
        server.wait_until(lambda: "Serving gRPC on unix:" in server.log())
        assert stat.S_IMODE((tmp_path / folder / "grpc.sock").stat().st_mode) == 0o770
        flag = f"--server={environment['STAMPEDE_LISTEN']}"
        assert_signs(programs / "stampede", "jwt", tmp_path, flag, env={}, cwd=tmp_path)
        assert server.stop() == 0


def test_unit_asks_for_every_device_file(tmp_path):
    """Runs its commands on a copy of the driver's files. nvidia-modprobe takes each -c as a minor
    number of the GPUs' driver, whose 255 is nvidiactl, or with -u of unified memory's alone."""
    for bus, minor in (("0000:17:00.0", 0), ("0000:65:00.0", 3)):
        (tmp_path / "gpus" / bus).mkdir(parents=True)
        text = f"Bus Location: \t {bus}\nDevice Minor: \t {minor}\nGPU Excluded:\t No\n"
        (tmp_path / "gpus" / bus / "information").write_text(text)
    slices = [tmp_path / f"capabilities/gpu0/mig/{each}/access" for each in ("gi1", "gi1/ci0")]
    for path in slices:
        path.parent.mkdir(parents=True)
        path.touch()
    requests = []
    for line in settings("ExecStartPre"):
        assert line.startswith("-+"), "it needs root, and a host may have no GPU"
        line = line[2:].replace("/usr/bin/nvidia-modprobe", "echo")
        command = shlex.split(line.replace("/proc/driver/nvidia", str(tmp_path)))
        requests += run(*command).splitlines()
    assert requests[:3] == ["-c 255", "-c 0 -c 3", "-u -c 0"]
    assert sorted(requests[3:]) == [f"-f {path}" for path in slices]


def test_unit_lifts_the_journals_rate_limit():
    # systemd may ignore a zero, and journald multiplies the burst by up to 47 in 32 bits.
    assert settings("LogRateLimitIntervalSec") == ["1s"]
    assert 10**7 <= int(settings("LogRateLimitBurst")[0]) < 2**32 // 47


def test_environment_alone_configures_the_server(host, programs, tmp_path):
    environment = {
        "STAMPEDE_KEYS": str(host / "etc/stampede/keys"),
        "STAMPEDE_LISTEN": "127.0.0.1:0",
        "STAMPEDE_HTTP_LISTEN": "127.0.0.1:0",
        "STAMPEDE_ENGINE": "cpu",
    }
    with Daemon(programs / "stampede-server", env=environment) as server:
        grpc, _ = serving_addresses(server)
        assert_signs(programs / "stampede", "jwt", tmp_path, f"--server={grpc}", env={})


def test_module_brings_nothing_but_libc_into_its_host(host):
    assert re.findall(r"(\S+) => ", run("ldd", host / MODULE)) == ["libc.so.6"]


def test_agents_unit_listens_at_the_default_path(programs):
    unit = AGENT_UNIT.read_text()
    (path,) = re.findall(r"--listen=unix:(\S+)", unit)
    assert os.path.dirname(path) == "/run/" + settings("RuntimeDirectory", unit)[0]
    assert f"[unix:{path}]" in run(programs / "stampede", "agent", "--help")
    assert f'"{path}"' in (ROOT / "client/pkcs11/agent_link.cc").read_text()


def test_agents_unit_serves_its_group_and_stops(host, programs, tmp_path):
    # A relative path keeps within the length of a socket's name.
    unit = unit_under(host, AGENT_UNIT).replace("/run/stampede-agent/", "")
    assert int(settings("RuntimeDirectoryMode", unit)[0], 8) & 0o027 == 0
    (start,), (group,) = settings("ExecStart", unit), settings("Group", unit)
    keys = f"--keys={host}/etc/stampede/keys"
    with Daemon(programs / "stampede-server", keys, "--engine=cpu", *ANY_LOOPBACK_PORTS) as server:
        start = start.replace("$AGENT_FLAGS", f"--server={serving_addresses(server)[0]}")
        start = start.replace(f"--group={group} ", f"--group={os.getgid()} ")
        with Daemon(*shlex.split(start), env={}, cwd=tmp_path) as agent:
            run(*shlex.split(settings("ExecStartPost", unit)[0]), cwd=tmp_path)
            assert_module_finds_keys(host / MODULE, "unix:agent.sock", cwd=tmp_path)
            assert stat.S_IMODE((tmp_path / "agent.sock").stat().st_mode) == 0o660
            flag = "--server=unix:agent.sock"
            assert_signs(programs / "stampede", "jwt", tmp_path, flag, env={}, cwd=tmp_path)
            assert agent.stop() == 0


def test_systemd_rates_the_agents_unit_as_confined():
    require("systemd-analyze")
    # Exposure runs from 0 to 100.
    result = attempt("systemd-analyze", "security", "--offline=yes", "--threshold=20", AGENT_UNIT)
    if "unrecognized option" in result.stderr:
        pytest.skip("systemd is older than 250")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("source", [UNIT, AGENT_UNIT], ids=lambda path: path.stem)
def test_systemd_accepts_the_unit(host, tmp_path, source):
    require("systemd-analyze")
    unit = tmp_path / source.name
    unit.write_text(unit_under(host, source))
    result = attempt("systemd-analyze", "verify", unit)
    assert result.returncode == 0, result.stderr
    # An unknown setting is only a warning, which names the file.
    assert unit.name not in result.stderr
