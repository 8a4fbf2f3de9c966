"""The chart's values that only shape its objects."""

import json

import pytest
import yaml

from harness.chart import CHART, succeeded


def render(lab, tmp_path, values):
    file = tmp_path / "values.json"
    file.write_text(json.dumps(values))
    return lab.control_plane.run("helm", "template", "reactor", CHART, "-f", str(file))


def by_kind(result):
    return {item["kind"]: item for item in yaml.safe_load_all(succeeded(result)) if item}


def test_labels_placement_digest_and_volumes_reach_every_pod(lab, tmp_path):
    digest, spread = f"sha256:{'a' * 64}", {"topologyKey": "zone", "maxSkew": 1}
    values = {
        "kafka": {"brokers": ["kafka:9092"]},
        "commonLabels": {"team": "platform"},
        "podLabels": {"tier": "system", "app.kubernetes.io/component": "mine"},
        "affinity": {"podAffinity": {}},
        "topologySpreadConstraints": [spread],
        "image": {"digest": digest},
        "extraVolumes": [{"name": "extra", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "extra", "mountPath": "/extra"}],
    }

    items = list(filter(None, yaml.safe_load_all(succeeded(render(lab, tmp_path, values)))))

    assert {item["metadata"]["labels"]["team"] for item in items} == {"platform"}
    pods = [item["spec"]["template"] for item in items if item["kind"] in ("Deployment", "Job")]
    assert len(pods) == 4
    for pod in pods:
        labels, spec, [container] = (
            pod["metadata"]["labels"],
            pod["spec"],
            pod["spec"]["containers"],
        )
        assert (labels["team"], labels["tier"]) == ("platform", "system")
        assert labels["app.kubernetes.io/component"] != "mine"
        assert (container["image"], spec["affinity"]) == (f"reactor@{digest}", values["affinity"])
        assert values["extraVolumes"][0] in spec["volumes"]
        assert values["extraVolumeMounts"][0] in container["volumeMounts"]
    assert [spread] in [pod["spec"].get("topologySpreadConstraints") for pod in pods]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"namespaces": ["team-*"]}, "list each in full"),
        ({"kafka": {"brokers": ["kafka:9092"], "existingSecret": "sasl"}}, "uses no credentials"),
        ({"webhook": {"excludeNamespaces": ["team-*"]}}, "list each in full"),
        ({"hostNetwork": True}, "set webhook.port"),
    ],
)
def test_a_mistake_stops_the_installation_and_names_the_fix(lab, tmp_path, values, words):
    assert words in render(lab, tmp_path, values).stderr


@pytest.mark.parametrize("region", ["", "eu-west-1"])
def test_the_network_policy_opens_port_80_only_for_msk_iam(lab, tmp_path, region):
    values = {"networkPolicy": {"enabled": True}, "kafka": {"awsRegion": region}}
    assert ("port: 80," in succeeded(render(lab, tmp_path, values))) == bool(region)


@pytest.mark.parametrize(
    ("values", "excluded"),
    [
        ({}, ["kube-system"]),
        ({"webhook": {"excludeNamespaces": ["batch"]}}, ["kube-system", "batch"]),
        ({"namespaces": ["kube-system"]}, []),
    ],
)
def test_the_webhook_and_the_service_agree_on_what_is_left_out(lab, tmp_path, values, excluded):
    items = by_kind(render(lab, tmp_path, values))

    hook = items["ValidatingWebhookConfiguration"]["webhooks"][-1]
    assert hook["namespaceSelector"]["matchExpressions"][0]["values"] == ["default", *excluded]
    [container] = items["Deployment"]["spec"]["template"]["spec"]["containers"]
    environment = {one["name"]: one["value"] for one in container["env"]}
    assert environment.get("REACTOR_WEBHOOK_EXCLUDE_NAMESPACES", "") == ",".join(excluded)


def test_on_the_hosts_network_it_takes_the_chosen_ports(lab, tmp_path):
    values = {"hostNetwork": True, "httpPort": 10261, "webhook": {"port": 10260}}

    spec = by_kind(render(lab, tmp_path, values))["Deployment"]["spec"]

    pod = spec["template"]["spec"]
    assert (pod["hostNetwork"], pod["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert [port["containerPort"] for port in pod["containers"][0]["ports"]] == [10261, 10260]
    assert {"name": "REACTOR_HTTP_ADDRESS", "value": ":10261"} in pod["containers"][0]["env"]


@pytest.mark.parametrize(
    ("values", "replicas"),
    [
        ({}, [1, 1]),
        ({"replicas": 3}, [1, 1, 1]),
        ({"replicas": 0}, [0]),
        ({"webhook": {"failurePolicy": "Fail"}}, [2]),
    ],
)
def test_each_webhook_entry_leads_to_one_deployment(lab, tmp_path, values, replicas):
    result = render(lab, tmp_path, values)
    items = by_kind(result)
    deployments = [
        one for one in yaml.safe_load_all(result.stdout) if one and one["kind"] == "Deployment"
    ]

    targets = {port["port"]: port["targetPort"] for port in items["Service"]["spec"]["ports"]}
    hooks = items["ValidatingWebhookConfiguration"]["webhooks"]
    # Rendered with no cluster, it also has the entries that a release with no token would need.
    services = [hook["clientConfig"]["service"] for hook in hooks]
    called = [targets[one["port"]] for one in services if one["path"] != "/evictions"]
    pods = (one["spec"]["template"]["spec"] for one in deployments)
    assert called == [pod["containers"][0]["ports"][-1]["name"] for pod in pods]
    assert len(set(called)) == len(called)
    assert [one["spec"]["replicas"] for one in deployments] == replicas
