"""The server's spans, as a real OpenTelemetry Collector receives them."""

import contextlib
import hashlib
import http.client
import json
import os
import re
import time
from types import SimpleNamespace

import pytest
from support import (
    ANY_LOOPBACK_PORTS,
    Daemon,
    attempt,
    free_ports,
    get,
    make_certificate,
    run,
    serving_addresses,
)

TRACE, PARENT, TOKEN = "4bf9" * 8, "00f0" * 4, "a-token-of-the-tests"
PROTOCOLS = ("http/protobuf", "grpc")


def attributes(owner):
    return {each["key"]: next(iter(each["value"].values())) for each in owner.get("attributes", [])}


@pytest.fixture
def stack(tmp_path, monkeypatch, client):
    monkeypatch.chdir(tmp_path)
    run(client, "keygen", "jwt", "--keys=keys")
    rule = {"identity": "login", "keys": ["*"], "operations": ["sign", "get"]}
    rule["token_sha256"] = hashlib.sha256(TOKEN.encode()).hexdigest()
    (tmp_path / "access.yaml").write_text(json.dumps({"rules": [rule]}))
    (tmp_path / "token").write_text(TOKEN)
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def collect(stack, tmp_path):
    def start(protocol, **receiver):
        """Returns the collector, its address, and a function that gives the spans so far."""
        address, file = f"127.0.0.1:{free_ports(1)[0]}", tmp_path / "spans.jsonl"
        configuration = {
            "receivers": {"otlp": {"protocols": {protocol[:4]: {"endpoint": address} | receiver}}},
            "exporters": {"file": {"path": str(file), "flush_interval": "100ms"}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["file"]}},
            },
        }
        (tmp_path / "collector.yaml").write_text(json.dumps(configuration))
        collector = stack.enter_context(Daemon("otelcol", "--config=file:collector.yaml"))
        collector.wait_until(lambda: "Everything is ready" in collector.log())

        def spans():
            return [
                span | attributes(source["resource"]) | attributes(span)
                for line in file.read_text().split("\n")[:-1]
                for source in json.loads(line)["resourceSpans"]
                for span in source["scopeSpans"][0]["spans"]
            ]

        return collector, address, spans

    return start


@pytest.fixture
def serve(stack, server_program):
    def start(**variables):
        flags = ("--keys=keys", "--engine=cpu", "--access=access.yaml", "--replica=first")
        command = (server_program, *flags, *ANY_LOOPBACK_PORTS, "--vault-listen=127.0.0.1:0")
        environment = os.environ | {f"OTEL_{name}": value for name, value in variables.items()}
        server = stack.enter_context(Daemon(*command, env=environment))
        grpc, http = serving_addresses(server)
        vault = re.search(r"Transit API on (\S+)", server.log())[1]
        connect = (f"--server={grpc}", "--token-file=token")
        return SimpleNamespace(process=server, connect=connect, grpc=grpc, http=http, vault=vault)

    return start


def sign(server, token=TOKEN, **headers):
    """Through the Vault port. Returns the request's ID."""
    with contextlib.closing(http.client.HTTPConnection(server.vault)) as connection:
        headers["X-Vault-Token"] = token
        connection.request("POST", "/v1/transit/sign/jwt", '{"input": "aGk="}', headers)
        response = connection.getresponse()
        assert response.status == (200 if token == TOKEN else 403)
        return response.headers["X-Request-Id"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_call_continues_its_trace_with_the_wait_the_batch_and_the_engine(
    collect, serve, protocol
):
    collector, address, spans = collect(protocol)
    server = serve(EXPORTER_OTLP_ENDPOINT=f"http://{address}", EXPORTER_OTLP_PROTOCOL=protocol)
    before = time.time_ns()
    request_id = sign(server, traceparent=f"00-{TRACE}-{PARENT}-01", tracestate="a=b")
    after = time.time_ns()
    sign(server, traceparent=f"00-{TRACE}-{PARENT}-00")
    sign(server, token="a stranger's")
    assert server.process.stop() == 0

    call, wait, batch, engine = found = collector.wait_until(spans)
    assert [span["name"] for span in found] == ["Sign", "wait", "batch", "engine"]
    assert {span["traceId"] for span in found} == {TRACE}
    parents = [PARENT, call["spanId"], call["spanId"], batch["spanId"]]
    assert [span["parentSpanId"] for span in found] == parents
    expected = {"service.name": "stampede", "service.instance.id": "first", "traceState": "a=b"}
    expected |= {"stampede.identity": "login", "stampede.key": "jwt", "stampede.items": "1"}
    assert call.items() >= (expected | {"stampede.request_id": request_id, "kind": 2}).items()
    assert (batch["stampede.batch.size"], engine["stampede.engine"]) == ("1", "cpu")
    starts = [int(span["startTimeUnixNano"]) for span in found]
    ends = [int(span["endTimeUnixNano"]) for span in (engine, batch, call)]
    times = [before - 10**8, *starts, *ends, after + 10**8]
    assert times == sorted(times) and wait["endTimeUnixNano"] == batch["startTimeUnixNano"]


def test_grpc_calls_continue_or_start_a_trace_and_show_their_failure(collect, serve, client):
    collector, address, spans = collect("grpc")
    endpoint = {"EXPORTER_OTLP_ENDPOINT": address, "EXPORTER_OTLP_INSECURE": "true"}
    server = serve(**endpoint, EXPORTER_OTLP_PROTOCOL="grpc", BSP_SCHEDULE_DELAY="50")
    assert attempt(client, "keys", "absent", *server.connect).returncode == 1

    (span,) = collector.wait_until(spans)
    assert (span["name"], span["status"]) == ("GetKey", {"code": 2, "message": "KEY_NOT_FOUND"})
    assert span["traceId"] == span["stampede.request_id"].replace("-", "")
    assert not span.get("parentSpanId")

    # An empty request, from a plain HTTP/2 client.
    headers = ["content-type: application/grpc", "te: trailers", f"authorization: Bearer {TOKEN}"]
    headers.append(f"traceparent: 00-{TRACE}-{PARENT}-01")
    url = f"http://{server.grpc}/stampede.v1.SignerService/ListKeys"
    command = ["curl", "--http2-prior-knowledge", "--data-binary", "@-", "-o", "reply", url]
    run(*command, *(f"-H{header}" for header in headers), input="\0" * 5)
    (span,) = collector.wait_until(lambda: spans()[1:])
    assert (span["name"], span["traceId"], span["parentSpanId"]) == ("ListKeys", TRACE, PARENT)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_mutual_tls_reaches_the_collector(collect, serve, tmp_path, protocol):
    make_certificate(tmp_path, "both", "IP:127.0.0.1")
    tls = {"cert_file": "both.crt", "key_file": "both.key", "client_ca_file": "both.crt"}
    collector, address, spans = collect(protocol, tls=tls)
    options = {"ENDPOINT": f"https://{address}", "PROTOCOL": protocol, "CERTIFICATE": "both.crt"}
    options |= {"CLIENT_CERTIFICATE": "both.crt", "CLIENT_KEY": "both.key", "HEADERS": "a=b"}
    server = serve(**{f"EXPORTER_OTLP_{name}": value for name, value in options.items()})
    request_id = sign(server)
    assert server.process.stop() == 0

    assert collector.wait_until(spans)[0]["stampede.request_id"] == request_id


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_absent_collector_costs_only_the_traces(serve, protocol):
    endpoint = f"http://127.0.0.1:{free_ports(1)[0]}"
    server = serve(
        EXPORTER_OTLP_ENDPOINT=endpoint, EXPORTER_OTLP_PROTOCOL=protocol, BSP_SCHEDULE_DELAY="50"
    )
    sign(server)

    server.process.wait_until(lambda: "traces_lost_total 1\n" in get(server.http, "/metrics")[1])
    server.process.wait_until(lambda: "did not take traces" in server.process.log())
    assert server.process.stop() == 0


def test_a_wrong_variable_is_named_and_stops_nothing(serve):
    server = serve(EXPORTER_OTLP_ENDPOINT="collector:4318")
    sign(server)
    assert "Traces are off: OTEL_EXPORTER_OTLP_ENDPOINT" in server.process.log()
