"""The chart's values that only shape its objects."""

import json

import pytest
import yaml

from harness.chart import CHART, succeeded


def render(lab, tmp_path, values):
    file = tmp_path / "values.json"
    file.write_text(json.dumps(values))
    return lab.control_plane.run("helm", "template", "reactor", CHART, "-f", str(file))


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
    assert len(pods) == 3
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
    ],
)
def test_a_mistake_stops_the_installation_and_names_the_fix(lab, tmp_path, values, words):
    assert words in render(lab, tmp_path, values).stderr


@pytest.mark.parametrize("region", ["", "eu-west-1"])
def test_the_network_policy_opens_port_80_only_for_msk_iam(lab, tmp_path, region):
    values = {"networkPolicy": {"enabled": True}, "kafka": {"awsRegion": region}}
    assert ("port: 80," in succeeded(render(lab, tmp_path, values))) == bool(region)
