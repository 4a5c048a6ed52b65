"""Compose's own reading of the two variants. test_image.py runs their commands."""

from pathlib import Path

import pytest
import yaml
from support import ALERTS, DASHBOARD, compose


@pytest.fixture(scope="module")
def services():
    return compose("compose.yaml")


def mounted(service):
    """Maps paths in the container to files of the checkout."""
    binds = [each for each in service["volumes"] if each["type"] == "bind"]
    return {each["target"]: Path(each["source"]) for each in binds}


def read_mounted(service, path):
    return yaml.safe_load(mounted(service)[path].read_text())


def test_reserves_a_gpu_and_insists_on_it(services):
    (device,) = services["server"]["deploy"]["resources"]["reservations"]["devices"]
    assert (device["driver"], device["capabilities"]) == ("nvidia", ["gpu"])
    assert "--engine=gpu" in services["server"]["command"]


def test_cpu_variant_differs_only_in_the_gpu():
    expected = compose("compose.yaml")
    server = expected["server"]
    del server["deploy"]
    server["command"] = [each.replace("=gpu", "=cpu") for each in server["command"]]
    assert compose("compose.yaml", "cpu.yaml") == expected


def test_publishes_only_grafana_and_on_loopback(services):
    ports = [(name, port) for name, each in services.items() for port in each.get("ports", [])]
    assert [(name, port["host_ip"]) for name, port in ports] == [("grafana", "127.0.0.1")]


@pytest.mark.parametrize("flag", ["--listen=", "--vault-listen="])
def test_keys_are_reached_only_through_sockets_in_the_servers_own_volume(services, flag):
    server = services["server"]
    (listen,) = [each for each in server["command"] if each.startswith(flag)]
    folder = str(Path(listen.removeprefix(f"{flag}unix:")).parent)
    assert {each["target"]: each["source"] for each in server["volumes"]}[folder] == "socket"
    assert "--insecure" not in server["command"]


def test_builds_the_dockerfile(services):
    build = services["server"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()
    assert Path(build["context"], "tools/bundle").is_file()


def test_prometheus_scrapes_the_server_with_the_charts_alerts(services):
    configuration = read_mounted(services["prometheus"], "/etc/prometheus/prometheus.yml")
    (rules,), (job,) = configuration["rule_files"], configuration["scrape_configs"]
    assert mounted(services["prometheus"])[f"/etc/prometheus/{rules}"] == ALERTS
    host, port = job["static_configs"][0]["targets"][0].split(":")
    assert f"--http-listen=0.0.0.0:{port}" in services[host]["command"]


def test_grafana_is_given_prometheus_and_the_dashboard(services):
    grafana, folder = services["grafana"], "/etc/grafana/provisioning"
    (source,) = read_mounted(grafana, f"{folder}/datasources/stampede.yaml")["datasources"]
    assert source["url"] == "http://prometheus:9090"
    (provider,) = read_mounted(grafana, f"{folder}/dashboards/stampede.yaml")["providers"]
    assert mounted(grafana)[f"{provider['options']['path']}/stampede.json"] == DASHBOARD
