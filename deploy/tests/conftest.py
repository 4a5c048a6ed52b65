import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "transit")

SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def pytest_addoption(parser):
    parser.addoption("--bundle", type=Path, help="a folder that tools/bundle wrote")
    parser.addoption("--private-network", action="store_true", help="run in a new namespace")
    parser.addoption("--image-store", type=Path, help="a store that image_from_source filled")


@pytest.fixture(scope="session", autouse=True)
def plain_environment(pytestconfig, tmp_path_factory):
    """Keeps the user's settings, clusters, proxies and GPUs out of every test."""
    for name in list(os.environ):
        if name.startswith(
            ("STAMPEDE_", "COMPOSE_", "DOCKER_", "HELM_", "KUBE", "ETCD_", "XDG_", "OTEL_")
        ):
            del os.environ[name]
    os.environ.update(
        HOME=str(tmp_path_factory.mktemp("home")),
        CONTAINERS_HELPER_BINARY_DIR=f"{sys.prefix}/lib/podman",
        CUDA_VISIBLE_DEVICES="",
        NO_PROXY="*",
        no_proxy="*",
    )
    if pytestconfig.option.private_network:
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@pytest.fixture
def private_network(pytestconfig):
    if not pytestconfig.option.private_network:
        pytest.skip("binds every address, and `unshare --net` is not permitted here")


@pytest.fixture(scope="session")
def bundle(pytestconfig):
    return pytestconfig.option.bundle


@pytest.fixture(scope="session")
def client(bundle):
    return bundle / "bin/stampede"


@pytest.fixture(scope="session")
def server_program(bundle):
    return bundle / "bin/stampede-server"
