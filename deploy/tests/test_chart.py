"""What the chart renders, and what its schema refuses."""

import json
import re

import pytest
import yaml
from support import ALERTS, CHART, DASHBOARD, attempt, pod_of, render, run


def test_lint_is_clean():
    run("helm", "lint", "--strict", CHART)


def test_default_image_is_this_release(server_program):
    version = run(server_program, "--version").split()[-1]
    assert pod_of(render())["containers"][0]["image"] == f"stampede:{version}"


def test_default_pod_asks_for_a_gpu():
    pod = pod_of(render())
    assert pod["runtimeClassName"] == "nvidia"
    assert [each["key"] for each in pod["tolerations"]] == ["nvidia.com/gpu"]
    assert pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 1


def test_cpu_pod_asks_for_none_and_sees_none():
    pod = pod_of(render(engine="cpu"))
    assert "nvidia" not in json.dumps(pod)
    assert pod["containers"][0]["env"] == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]


def test_services_cannot_set_flags_through_the_environment():
    assert pod_of(render())["enableServiceLinks"] is False


def test_grace_period_outlasts_the_drain():
    pod = pod_of(render(drainSeconds=100))
    assert "--drain-delay=100s" in pod["containers"][0]["args"]
    assert pod["terminationGracePeriodSeconds"] > 100 + 25


def test_rollout_needs_no_spare_gpu():
    deployment = render()["Deployment"]["spec"]
    assert deployment["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}


def test_every_address_that_dns_gives_lives_until_the_clients_next_look_up():
    # An eviction waits only for another pod to be ready, so the stopping pod must bridge the gap.
    dns_cache_seconds, seconds_between_look_ups = 30, 30
    arguments = " ".join(pod_of(render())["containers"][0]["args"])
    serves_on = int(re.search(r"--drain-delay=(\d+)s", arguments)[1])
    assert serves_on > dns_cache_seconds + seconds_between_look_ups


def test_every_selector_finds_the_pods():
    objects = render()
    spread = pod_of(objects)["topologySpreadConstraints"][0]
    labels = objects["Deployment"]["spec"]["template"]["metadata"]["labels"]
    assert objects["Service"]["spec"]["selector"] == labels
    assert objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    assert objects["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"] == labels
    assert spread["labelSelector"]["matchLabels"] == labels


def test_headless_service_and_network_policy_have_the_pods_ports():
    objects = render()
    ports = {p["name"]: p["containerPort"] for p in pod_of(objects)["containers"][0]["ports"]}
    service, policy = objects["Service"]["spec"], objects["NetworkPolicy"]["spec"]
    assert service["clusterIP"] == "None"
    assert {each["targetPort"]: each["port"] for each in service["ports"]} == ports
    assert {rule["ports"][0]["port"] for rule in policy["ingress"]} == set(ports.values())


def test_pods_have_no_token_and_connect_to_nothing_unless_asked():
    objects = render()
    assert pod_of(objects)["automountServiceAccountToken"] is False
    assert "egress" not in objects["NetworkPolicy"]["spec"]

    egress, variables = [{"ports": [{"port": 443}]}], {"OTEL_TRACES_SAMPLER_ARG": "0.01"}
    objects = render(mountServiceAccountToken=True, env=variables, networkPolicy={"egress": egress})
    assert pod_of(objects)["automountServiceAccountToken"] is True
    assert objects["NetworkPolicy"]["spec"]["egress"] == egress
    (variable,) = pod_of(objects)["containers"][0]["env"]
    assert {variable["name"]: variable["value"]} == variables


def test_vault_port_is_off_by_default():
    assert not re.search("vault|8200", json.dumps(render()))


def test_vault_port_has_a_cluster_address_and_admits_the_grpc_ports_peers():
    peers = [{"podSelector": {"matchLabels": {"app": "issuer"}}}]
    objects = render(vault={"enabled": True}, networkPolicy={"grpcFrom": peers})
    ports = {p["name"]: p["containerPort"] for p in pod_of(objects)["containers"][0]["ports"]}
    service = objects["VaultService"]["spec"]
    assert service.keys() == {"selector", "ports"}  # So it is neither headless nor published.
    assert service["selector"] == objects["Service"]["spec"]["selector"]
    assert [(each["port"], ports[each["targetPort"]]) for each in service["ports"]] == [
        (8200, 8200)
    ]
    rules = objects["NetworkPolicy"]["spec"]["ingress"]
    assert [rule["from"] for rule in rules if {"port": 8200} in rule["ports"]] == [peers]


@pytest.mark.parametrize(("insecure", "scheme"), [("false", "https"), ("true", "http")])
def test_notes_give_the_vault_services_address_under_the_longest_name(insecure, scheme):
    values = f"--set=vault.enabled=true,insecure={insecure}"
    text = run("helm", "install", "x" * 53, CHART, "--dry-run=client", "-n", "signing", values)
    name = re.search(rf"VAULT_ADDR={scheme}://(\S+-vault)\.signing\.svc:8200", text)[1]
    assert f"name: {name}\n" in text
    assert len(name) <= 63


def test_autoscaler_alone_sets_the_replicas():
    objects = render(autoscaling={"enabled": True})
    target = objects["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]
    assert target["name"] == objects["Deployment"]["metadata"]["name"]
    assert "replicas" not in objects["Deployment"]["spec"]


def test_service_monitor_scrapes_under_the_alerts_job():
    objects = render(serviceMonitor={"enabled": True, "labels": {"release": "metrics"}})
    monitor, labels = objects["ServiceMonitor"], objects["Service"]["metadata"]["labels"]
    assert monitor["metadata"]["labels"]["release"] == "metrics"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert labels[monitor["spec"]["jobLabel"]] == "stampede"
    assert monitor["spec"]["endpoints"][0]["port"] == "http"


def test_alerts_and_dashboard_arrive_unchanged():
    objects = render(prometheusRule={"enabled": True}, dashboard={"enabled": True})
    assert objects["PrometheusRule"]["spec"] == yaml.safe_load(ALERTS.read_text())
    assert objects["ConfigMap"]["data"]["stampede.json"] == DASHBOARD.read_text()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("replicaCount", 3),
        ("engine", "tpu"),
        ("gpu.count", 0),
        ("secrets.keys", []),
        ("secrets.tls", ""),
        ("vault.enabled", "false"),
        ("vault.mount", ""),
        ("drainSeconds", -1),
        ("networkPolicy.grpcFrom", []),
    ],
)
def test_schema_refuses(field, value):
    result = attempt("helm", "template", CHART, f"--set-json={field}={json.dumps(value)}")
    assert result.returncode != 0
    assert "schema" in result.stderr
    assert field.replace(".", "/") in result.stderr
