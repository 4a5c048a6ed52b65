"""The Dockerfile, built by buildah and run by runc with a read-only root, as Compose would run it.

A few of this machine's files stand in for the base image, and the bundle for the build stage.
With --image-store, the image is the one that image_from_source built.
"""

import contextlib
import json
import os
import re
import resource
import shutil
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
import transit
import yaml
from support import (
    ANY_LOOPBACK_PORTS,
    DEPLOY,
    ROOT,
    SIDECAR,
    Daemon,
    assert_module_finds_keys,
    assert_signs,
    attempt,
    compose,
    get,
    make_certificate,
    run,
    serving_addresses,
)

POLICY = f"--signature-policy={sys.prefix}/etc/containers/policy.json"
# An allowance for debian:12-slim, which unpacks to about 75 MB.
BASE_IMAGE_BYTES = 80e6


def require_containers():
    every_user = "0 0 4294967295"
    if os.geteuid() != 0 or Path("/proc/self/uid_map").read_text().split() != every_user.split():
        pytest.skip("buildah and runc need root")
    result = attempt(
        "unshare", "--mount", "--pid", "--ipc", "--uts", "--fork", "--mount-proc", "id"
    )
    if result.returncode != 0:
        pytest.skip(f"the kernel refuses a container's namespaces: {result.stderr.strip()}")
    if not os.access("/sys/fs/cgroup", os.W_OK):
        pytest.skip("runc needs to write to /sys/fs/cgroup")


def write_base_system(root, server_program):
    """Copies sh, install, and the libraries that they and the server take from this machine."""
    tools = ["/bin/sh", "/usr/bin/install"]
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", *tools, server_program))
    for path in {*tools, *libraries}:
        if not path.startswith(str(server_program.parent)):
            copy = root / path.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


def build_with_stand_ins(buildah, folder, bundle):
    write_base_system(folder / "system", bundle / "bin/stampede-server")
    container = buildah("from", POLICY, "scratch")
    buildah("add", container, folder / "system", "/")
    buildah("commit", POLICY, "--rm", container, "runtime-base")
    shutil.copytree(bundle, folder / "build/bundle")
    # buildah's default limits are above what some machines let a process have.
    files, processes = (
        resource.getrlimit(kind)[1] for kind in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC)
    )
    buildah(
        *("build", POLICY, "--pull=never", "--isolation=chroot", "--tag=stampede"),
        *(f"--ulimit=nofile={files}", f"--ulimit=nproc={processes}"),
        *("--build-arg=BUILD_IMAGE=runtime-base", "--build-arg=RUNTIME_IMAGE=runtime-base"),
        *(f"--build-context=build={folder / 'build'}", f"--file={DEPLOY / 'Dockerfile'}", ROOT),
    )


@pytest.fixture(scope="module")
def image(pytestconfig, tmp_path_factory, bundle):
    require_containers()
    folder = tmp_path_factory.mktemp("image")
    store = pytestconfig.option.image_store or folder / "store"

    def buildah(*arguments):
        places = (f"--root={store}", f"--runroot={store.parent / 'run'}")
        return run("buildah", "--storage-driver=vfs", *places, *arguments).strip()

    def unpack(name):
        return Path(buildah("mount", buildah("from", POLICY, "--pull=never", name)))

    umask = os.umask(0o022)  # The image's user must be able to read the stand-ins.
    try:
        if not pytestconfig.option.image_store:
            build_with_stand_ins(buildah, folder, bundle)
    finally:
        os.umask(umask)
    config = json.loads(buildah("inspect", "--type=image", "stampede"))["OCIv1"]["config"]
    root, base = unpack("stampede"), unpack("runtime-base")
    return SimpleNamespace(root=root, config=config, added=files_under(root) - files_under(base))


def files_under(root):
    return {
        Path(folder, name).relative_to(root) for folder, _, names in os.walk(root) for name in names
    }


@pytest.fixture
def container(image, tmp_path):
    """Returns runc's command for a process in the image. All share two volumes and this network."""
    volume, sockets = tmp_path / "volume", tmp_path / "sockets"
    run("cp", "--archive", image.root / "keys", volume)  # As Docker fills a new volume.
    run("cp", "--archive", image.root / "run/stampede", sockets)
    runc = ("runc", f"--root={tmp_path / 'runc'}")

    def command(*arguments, volume_mode="ro", user=image.config["User"], mounts=()):
        uid, gid = map(int, user.split(":"))
        name = f"stampede-test-{uuid.uuid4().hex}"
        (tmp_path / name).mkdir()
        specification = {
            "ociVersion": "1.0.2",
            "root": {"path": str(image.root), "readonly": True},
            "process": {
                "args": arguments,
                "env": image.config["Env"],
                "cwd": "/",
                "user": {"uid": uid, "gid": gid},
                "capabilities": {},
                "noNewPrivileges": True,
            },
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "options": ["mode=755"]},
                {"destination": "/keys", "source": str(volume), "options": ["bind", volume_mode]},
                {"destination": "/run/stampede", "source": str(sockets), "options": ["bind"]},
                *({"destination": to, "source": str(at), "options": ["bind"]} for to, at in mounts),
            ],
            "linux": {"namespaces": [{"type": kind} for kind in ("mount", "pid", "ipc", "uts")]},
        }
        (tmp_path / name / "config.json").write_text(json.dumps(specification))
        cleanup.callback(attempt, *runc, "delete", "--force", name)
        return (*runc, "run", f"--bundle={tmp_path / name}", name)

    with contextlib.ExitStack() as cleanup:
        yield command


def test_adds_only_the_bundle_and_stays_under_150_mb(image, bundle):
    assert image.added == {"opt/stampede" / path for path in files_under(bundle)}
    size = sum((image.root / path).stat().st_size for path in image.added)
    assert size + BASE_IMAGE_BYTES < 150e6


def test_is_not_root_and_asks_nvidias_runtime_for_cuda(image):
    assert int(image.config["User"].split(":")[0]) > 0
    environment = dict(each.split("=", 1) for each in image.config["Env"])
    assert environment["NVIDIA_VISIBLE_DEVICES"] == "all"
    assert "compute" in environment["NVIDIA_DRIVER_CAPABILITIES"].split(",")


def test_signs_on_the_cpu_without_a_gpu_and_stops(image, container, client, tmp_path):
    run(*container("stampede", "keygen", "jwt", "--keys=/keys", volume_mode="rw"))
    command = container(*image.config["Entrypoint"], "--keys=/keys", *ANY_LOOPBACK_PORTS)
    with Daemon(*command) as server:
        grpc, _ = serving_addresses(server)
        assert_signs(client, "jwt", tmp_path, f"--server={grpc}")
        assert server.stop() == 0


@pytest.mark.usefixtures("private_network")
def test_composes_commands_make_one_key_and_serve_it_to_its_group(
    image, container, client, tmp_path, monkeypatch
):
    services = compose("compose.yaml", "cpu.yaml")
    for _ in range(2):
        run(*container(*services["keygen"]["entrypoint"], volume_mode="rw"))
    assert os.listdir(tmp_path / "volume") == ["demo.pem"]

    health_check = services["server"]["healthcheck"]["test"][1:]
    assert attempt(*container(*health_check)).returncode == 1
    with Daemon(*container(*image.config["Entrypoint"], *services["server"]["command"])) as server:
        server.wait_until(lambda: attempt(*container(*health_check)).returncode == 0)
        monkeypatch.chdir(tmp_path / "sockets")  # A socket's path must be short.
        assert_signs(client, "demo", tmp_path, "--server=unix:grpc.sock")
        transit.Caller("unix:vault.sock").assert_signs("demo", tmp_path)
        assert os.stat("vault.sock").st_mode == os.stat("grpc.sock").st_mode
        run(*container(*health_check, user="1000:65532"))
        assert attempt(*container(*health_check, user="1000:1000")).returncode == 1


@pytest.mark.usefixtures("private_network")
def test_sidecar_gives_the_application_a_socket_and_the_module(
    container, client, server_program, tmp_path, monkeypatch
):
    pod = yaml.safe_load(SIDECAR.read_text())["spec"]
    (copier, agent), (application,) = pod["initContainers"], pod["containers"]
    group = pod["securityContext"]["fsGroup"]
    monkeypatch.chdir(tmp_path)  # A socket's path must be short.
    for volume in pod["volumes"]:
        os.mkdir(volume["name"])

    def start(member, *command):
        user = (pod["securityContext"] | member["securityContext"])["runAsUser"]
        mounts = [(each["mountPath"], tmp_path / each["name"]) for each in member["volumeMounts"]]
        return container(*command, user=f"{user}:{group}", mounts=mounts)

    host = "stampede.signing.svc"
    certificate, key = make_certificate(tmp_path, "server", f"DNS:{host}")
    shutil.copy(certificate, "identity/ca.crt")
    caller, _ = make_certificate(tmp_path / "identity", "tls", "URI:spiffe://test/app")
    for volume in pod["volumes"]:  # As the kubelet applies fsGroup.
        run("chgrp", "-R", str(group), volume["name"])
        run("chmod", "-R", "g+rwX", volume["name"])
    rule = {"identity": "spiffe://test/app", "keys": ["jwt"], "operations": ["sign", "get"]}
    Path("access.yaml").write_text(json.dumps({"rules": [rule]}))
    run(client, "keygen", "jwt", "--keys=keys")
    flags = ("--keys=keys", "--access=access.yaml", "--engine=cpu", f"--tls-client-ca={caller}")
    flags += (f"--tls-cert={certificate}", f"--tls-key={key}")

    run(*start(copier, *copier["command"]))
    with Daemon(server_program, *flags, *ANY_LOOPBACK_PORTS) as server:
        arguments = list(agent["args"])
        arguments.remove(f"--server={host}:50051")
        arguments += [f"--server={serving_addresses(server)[0]}", f"--tls-server-name={host}"]
        with Daemon(*start(agent, *agent["command"], *arguments)) as sidecar:
            probe = agent["startupProbe"]["httpGet"]
            sidecar.wait_until(lambda: get(f"127.0.0.1:{probe['port']}", probe["path"])[0] == 200)
            flag = "--server=unix:/run/stampede-agent/agent.sock"
            assert "jwt" in run(*start(application, "stampede", "keys", flag))
            run(*start(application, "sh", "-c", "test -r /opt/pkcs11/libstampede-pkcs11.so"))
            assert_signs(client, "jwt", tmp_path, "--server=unix:socket/agent.sock")
            assert_module_finds_keys("module/libstampede-pkcs11.so", "unix:socket/agent.sock")
            assert sidecar.stop() == 0
