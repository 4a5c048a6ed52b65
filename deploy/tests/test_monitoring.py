"""Every query of the dashboard and the alerts, in a real Prometheus that scrapes a real server."""

import json
import re
import time
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import transit
import yaml
from support import (
    ALERTS,
    ANY_LOOPBACK_PORTS,
    DASHBOARD,
    DEPLOY,
    Daemon,
    alert_rules,
    attempt,
    free_ports,
    get,
    make_certificate,
    require,
    run,
    serving_addresses,
)

PANELS = {
    panel["title"]: [target["expr"] for target in panel["targets"]]
    for panel in json.loads(DASHBOARD.read_text())["panels"]
}
RULES = {rule["alert"]: [rule["expr"]] for rule in alert_rules()}
# These are flat here: nothing is broken or overloaded, and a scrape may find no call in flight.
MAY_BE_ZERO = {
    "Keys in error",
    "Failed checks",
    "Queue depth",
    "Refused calls and dropped items",
    "Bytes in flight",
    "Audit backlog",
    "Failed TLS handshakes",
    "Log lines lost",
    "Traces lost",
}


def fill_in(query):
    """Does Grafana's substitutions."""
    return query.replace("$__rate_interval", "10m").replace("$instance", ".*")


def ask(prometheus, route, **parameters):
    status, body = get(prometheus, f"/api/v1/{route}?{urlencode(parameters)}")
    assert status == 200, body
    return json.loads(body)["data"]


def values_of(prometheus, query):
    return [float(each["value"][1]) for each in ask(prometheus, "query", query=query)["result"]]


def write_configuration(path, target):
    """Compose's configuration, aimed at this server and made faster."""
    configuration = yaml.safe_load((DEPLOY / "compose/prometheus.yaml").read_text())
    configuration["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    configuration["rule_files"] = [str(ALERTS)]
    configuration["scrape_configs"][0]["static_configs"][0]["targets"] = [target]
    path.write_text(yaml.safe_dump(configuration))


@pytest.fixture(scope="module")
def stack(tmp_path_factory, server_program, client):
    """A server that has had load and failed calls on both ports, which Prometheus has seen."""
    folder = tmp_path_factory.mktemp("monitoring")
    keys = folder / "keys"
    run(client, "keygen", "jwt", "--keys", keys)
    run(client, "keygen", "wrap", "--keys", keys, "--purpose=decrypt")
    certificate, key = make_certificate(folder, "tls", "IP:127.0.0.1")
    flags = (f"--keys={keys}", "--engine=cpu", f"--tls-cert={certificate}", f"--tls-key={key}")
    with Daemon(
        server_program,
        *ANY_LOOPBACK_PORTS,
        "--vault-listen=127.0.0.1:0",
        "--usage-metrics=10",
        *flags,
    ) as server:
        grpc, http = serving_addresses(server)
        write_configuration(folder / "prometheus.yml", http)
        address = f"127.0.0.1:{free_ports(1)[0]}"
        with Daemon("prometheus", f"--web.listen-address={address}", cwd=folder) as prometheus:

            def await_fresh_scrape():
                query = f"timestamp(stampede_build_info) > {time.time()}"
                prometheus.wait_until(lambda: values_of(address, query))

            prometheus.wait_until(lambda: get(address, "/-/ready")[0] == 200)
            await_fresh_scrape()
            connect = (f"--server={grpc}", f"--tls-ca={certificate}")
            load = ("--batch=4", "--concurrency=2", "--warmup=0", "--duration=3s")
            for operation in ("sign", "decrypt"):
                run(client, "load", *connect, *load, f"--operation={operation}")
            for command in ("sign", "keys"):  # One fails an item, and the other a whole call.
                assert attempt(client, command, "absent", *connect, input="").returncode == 1
            vault = transit.Caller(re.search(r"Transit API on (\S+)", server.log())[1], certificate)
            signature = vault.data("sign/jwt", input="aGk=")["signature"]
            assert vault.data("verify/jwt", input="aGk=", signature=signature)["valid"]
            assert vault.call("keys/absent")[0] == 404
            await_fresh_scrape()
            yield SimpleNamespace(prometheus=address, http=http, keys=keys, server=server)


def test_promtool_finds_the_metrics_clean(stack):
    require("promtool")
    status, metrics = get(stack.http, "/metrics")
    assert status == 200
    run("promtool", "check", "metrics", input=metrics)


@pytest.mark.parametrize("name", PANELS | RULES)
def test_queries_are_valid_and_select_series_that_exist(stack, name):
    for query in map(fill_in, (PANELS | RULES)[name]):
        ask(stack.prometheus, "query", query=query)
        selectors = re.findall(r"\b(?:(?:stampede|process)_\w+|up\b)(?:\{[^}]*\})?", query)
        assert selectors
        for selector in selectors:
            assert values_of(stack.prometheus, selector), selector
        labels = {
            label
            for selector in selectors
            for label in ask(stack.prometheus, "labels", **{"match[]": selector})
        }
        for grouping in re.findall(r"(?:by|without) \(([^)]*)\)", query):
            assert set(grouping.split(", ")) <= labels


@pytest.mark.parametrize("title", PANELS)
def test_panel_has_data(stack, title):
    for query in PANELS[title]:
        values = values_of(stack.prometheus, fill_in(query))
        assert any(value >= 0 if title in MAY_BE_ZERO else value > 0 for value in values), query


@pytest.mark.parametrize("title", ["Calls a second", "Errors", "Call latency"])
def test_panel_tells_the_protocols_apart(stack, title):
    lines = ask(stack.prometheus, "query", query=fill_in(PANELS[title][-1]))["result"]
    drawn = {each["metric"]["protocol"] for each in lines if float(each["value"][1]) > 0}
    assert drawn == {"grpc", "vault"}


def test_replica_menu_lists_the_server(stack):
    menu = json.loads(DASHBOARD.read_text())["templating"]["list"][-1]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", menu["query"]).groups()
    assert ask(stack.prometheus, f"label/{label}/values", **{"match[]": metric}) == [stack.http]


def test_bad_key_file_fires_an_alert(stack):
    firing = 'ALERTS{alertname="StampedeReloadFailed", alertstate="firing", source="keys"}'
    assert not values_of(stack.prometheus, firing)
    (stack.keys / "broken.pem").write_text("Not a key")
    stack.server.wait_until(lambda: values_of(stack.prometheus, firing))
