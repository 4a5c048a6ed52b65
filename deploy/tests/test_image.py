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
from support import (
    ANY_LOOPBACK_PORTS,
    DEPLOY,
    ROOT,
    Daemon,
    assert_signs,
    attempt,
    compose,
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

    def command(*arguments, volume_mode="ro", user=image.config["User"]):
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
