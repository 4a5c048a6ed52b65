"""The gRPC API as a program with only generated stubs sees it, and the HTTP ports."""

import http.client
import re
import sys
from pathlib import Path

import grpc

sys.path.append(str(Path(__file__).resolve().parents[2] / "proto"))
pb, _services = grpc.protos_and_services("stampede/v1/signer.proto")

SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"  # As HealthCheckResponse messages.


def connect(address):
    """Returns a stub with a connection of its own."""
    channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
    stub = _services.SignerServiceStub(channel)
    stub.health = lambda: channel.unary_unary("/grpc.health.v1.Health/Check")(b"")
    return stub


def outcome(method, request, **options):
    """Returns the response, or the code's name and the reason."""
    try:
        return method(request, **options)
    except grpc.RpcError as error:
        return error.code().name, dict(error.trailing_metadata() or ()).get("stampede-reason")


def fetch(rig, program, path):
    """Returns the status and the body from the HTTP port of the "server" or the "agent"."""
    connection = http.client.HTTPConnection(re.search(r"HTTP on (\S+)", rig.log(program))[1])
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def metric(rig, program, name, **labels):
    """Returns the sum of the series that have the labels, of which there must be some."""
    series = re.findall(
        rf"^{name}(\{{.*\}})? (\S+)$", fetch(rig, program, "/metrics")[1], re.MULTILINE
    )
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    values = [float(value) for found, value in series if all(each in found for each in wanted)]
    assert values
    return sum(values)
