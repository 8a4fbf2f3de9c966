"""The chart, with real Helm. Every other test of this folder also runs under its account."""

import base64
import os
import subprocess

import pytest
import yaml

from harness.chart import CHART, UNSCHEDULED, Release, succeeded, without_webhook
from reactor.lab.api import Api, ApiRefusalError, path_of
from reactor.lab.kafka import USER
from reactor.lab.processes import clean_environment


def as_account(world, account, release=None):
    token = (release or world.release).token(account)
    return Api(world.lab.control_plane.url, world.lab.authority.certificate, token)


def refusal_of(call):
    with pytest.raises(ApiRefusalError) as refusal:
        call()
    return str(refusal.value)


def rendered(lab, *values):
    arguments = [f"--set={value}" for value in values]
    text = succeeded(lab.control_plane.run("helm", "template", "reactor", CHART, *arguments))
    return [item for item in yaml.safe_load_all(text) if item]


def test_its_account_can_do_what_a_surge_needs_and_no_more(world):
    a = world.node("a")
    pod = world.deploy(on=a).serving()[0]["metadata"]["name"]
    world.hpa()
    world.taint(a, {"key": "theirs", "effect": "NoSchedule"})
    api, namespace = as_account(world, "reactor"), world.namespace
    template = world.get()["spec"]["template"]
    template["spec"]["containers"][0]["image"] = "evil"

    def patch(kind, name, body):
        path = path_of(kind, "" if kind == "Node" else namespace, name)
        return lambda: api.call("PATCH", f"{path}?dryRun=All", body, "application/merge-patch+json")

    def is_denied(call):
        try:
            call()
        except ApiRefusalError as refusal:
            return "reactor may" in str(refusal)
        return False

    change_image = patch("Deployment", "api", {"spec": {"template": template}})
    world.until(lambda: is_denied(change_image), "the policy to take effect")
    replica_set = pod.rpartition("-")[0]
    forbidden = [
        patch("Deployment", "api", {"spec": {"replicas": 0}}),
        patch("Deployment", "api", {"spec": {"replicas": 50}}),
        patch("Deployment", "api", {"spec": {"paused": True}}),
        patch(
            "Deployment",
            "api",
            {"spec": {"template": {"metadata": {"annotations": {"inject": "yes"}}}}},
        ),
        patch(
            "Deployment", "api", {"spec": {"template": {"metadata": {"labels": {"role": "admin"}}}}}
        ),
        patch("Deployment", "api", {"metadata": {"labels": {"reactor/enabled": None}}}),
        patch("Deployment", "api", {"metadata": {"finalizers": ["example.com/hold"]}}),
        patch("ReplicaSet", replica_set, {"spec": {"replicas": 2}}),
        patch("Pod", pod, {"spec": {"activeDeadlineSeconds": 1}}),
        patch("Pod", pod, {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}),
        patch("Pod", pod, {"metadata": {"labels": {"app": "other"}}}),
        patch("HorizontalPodAutoscaler", "api", {"spec": {"scaleTargetRef": {"name": "other"}}}),
        patch("Node", a, {"spec": {"unschedulable": True}}),
        patch("Node", a, {"spec": {"taints": None}}),
        patch(
            "Node",
            a,
            {
                "spec": {
                    "taints": [
                        {"key": "theirs", "effect": "NoSchedule"},
                        {"key": "reactor/leaving", "effect": "NoExecute"},
                    ]
                }
            },
        ),
        patch("Node", a, {"metadata": {"annotations": {"theirs": "x"}}}),
        lambda: api.delete("PodDisruptionBudget", namespace, "api"),
    ]
    assert [is_denied(call) for call in forbidden] == [True] * len(forbidden)
    assert patch("Deployment", "api", {"spec": {"replicas": 2}})()["spec"]["replicas"] == 2
    assert "403" in refusal_of(lambda: api.list("Secret", "reactor"))
    assert "403" in refusal_of(lambda: api.delete("Pod", namespace, pod))
    bridge = as_account(world, "reactor-bridge")
    assert "403" in refusal_of(lambda: bridge.patch("Node", "", a, {}))
    assert "403" in refusal_of(lambda: bridge.list("Secret", "reactor"))


def test_its_pods_pass_the_restricted_level_and_spread_over_nodes(world):
    nodes = world.nodes(labels={"lab": "nowhere"})

    def placed():
        pods = world.api.list("Pod", "reactor")
        controllers = [
            p
            for p in pods
            if p["metadata"]["labels"]["app.kubernetes.io/component"] == "controller"
        ]
        return sorted(pod["spec"].get("nodeName", "") for pod in controllers) == nodes

    # With both nodes there from the start, the scheduler has no excuse.
    world.api.delete("Pod", "reactor", gracePeriodSeconds=0)
    world.until(placed)
    world.cleanups.append(lambda: [world.lab.kubelets.kill_node(node) for node in nodes])
    assert "Next, opt a workload in" in world.release.notes


def test_with_no_values_there_is_no_bridge_and_no_wildcard(lab):
    items = rendered(lab)

    assert [i["metadata"]["name"] for i in items if i["kind"] == "Deployment"] == [
        "reactor",
        "reactor-1",
    ]
    rules = [
        rule
        for i in rendered(lab, "kafka.brokers=k:9092", "namespaces={a}")
        for rule in i.get("rules", ())
    ]
    assert rules
    assert not [rule for rule in rules if "*" in str(rule)]
    assert (
        len(
            [
                i
                for i in rendered(lab, "kafka.brokers=k:9092", "bridge.enabled=false")
                if i["kind"] == "Deployment"
            ]
        )
        == 2
    )


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("kafka.broker=k:9092", "broker"),
        ("settings.timeout=soon", "timeout"),
        ("kafka.brokers=k:9092,kafka.securityProtocol=SASL_SSL", "kafka.existingSecret"),
    ],
)
def test_a_bad_value_is_rejected_by_name(lab, value, words):
    result = lab.control_plane.run("helm", "template", CHART, f"--set={value}")
    assert result.returncode != 0
    assert words in result.stderr


def test_the_optional_parts_render_and_the_api_server_takes_its_own(world):
    switches = ("serviceMonitor", "prometheusRule", "dashboard")
    values = [*(f"monitoring.{name}=true" for name in switches), "monitoring.labels.team=infra"]
    values += ["networkPolicy.enabled=true", "webhook.enabled=false"]
    items = {item["kind"]: item for item in rendered(world.lab, *values)}

    assert (
        items["ServiceMonitor"]["spec"]["selector"]["matchLabels"].items()
        <= items["Service"]["metadata"]["labels"].items()
    )
    assert items["PrometheusRule"]["spec"]["groups"][0]["rules"]
    assert items["PrometheusRule"]["metadata"]["labels"]["team"] == "infra"
    for kind in ("ConfigMap", "NetworkPolicy"):
        items[kind]["metadata"]["namespace"] = world.namespace
        assert world.api.create(items[kind])["kind"] == kind


def test_kafka_credentials_come_from_a_secret_and_an_upgrade_rolls_the_pods(
    world, apache, tmp_path
):
    kafka = {
        "brokers": [apache.listeners["SASL"]],
        "securityProtocol": "SASL_SSL",
        "saslMechanism": "SCRAM-SHA-512",
        "existingSecret": "kafka",
        "secretKeys": {"ca": "ca.crt"},
    }
    release = Release(world.lab, f"reactor-{world.namespace}", UNSCHEDULED)
    before = release.pod_spec()
    release.helm("upgrade", UNSCHEDULED | {"kafka": kafka})
    data = {
        "username": USER,
        "password": apache.password,
        "ca.crt": world.lab.authority.certificate.read_text(),
    }
    world.create("Secret", "kafka", metadata={"namespace": release.namespace}, stringData=data)

    # What the kubelet would do with the pod's volume and its secretKeyRef.
    spec = release.pod_spec()
    [container], [volume, *_] = spec["containers"], spec["volumes"]
    secret = world.api.get("Secret", release.namespace, volume["secret"]["secretName"])["data"]
    for key, value in secret.items():
        (tmp_path / key).write_bytes(base64.b64decode(value))
    mount = container["volumeMounts"][0]["mountPath"]
    environment = {
        v["name"]: v["value"].replace(mount, str(tmp_path))
        if "value" in v
        else (tmp_path / v["valueFrom"]["secretKeyRef"]["key"]).read_text()
        for v in container["env"]
    }
    service = world.start(
        f"--kafka-topic={world.topic}", release=release, environment=without_webhook(environment)
    )

    assert service.metric("reactor_kafka_connected") == 1
    assert spec != before
    assert (
        len(world.api.list("ReplicaSet", release.namespace)) == 5
    )  # two for each replica, and the bridge's


def test_limited_to_namespaces_it_can_and_does_write_only_there(world):
    a, b = world.nodes()
    inside = world.deploy(on=a)
    outside = world.manifest("outside", on=a)
    outside["metadata"]["namespace"] = "default"
    world.api.create(outside)
    world.cleanups.append(lambda: world.api.delete("Deployment", "default", "outside"))
    release = Release(
        world.lab, f"reactor-{world.namespace}", UNSCHEDULED | {"namespaces": [world.namespace]}
    )
    world.until(world.lab.history.of("default", "outside").serving)
    world.launch(release=release)

    world.cordon(a)

    world.expect_moved(inside, to=b)
    assert not [name for _, name in world.writes() if name.startswith("outside")]
    api = as_account(world, release.name, release)
    assert "403" in refusal_of(lambda: api.patch("Deployment", "default", "outside", {}))


def test_an_uninstall_during_a_surge_leaves_nothing_behind(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False, labels={"pdb": "true"})
    world.hold_starts(b)
    release = Release(world.lab, f"reactor-{world.namespace}", UNSCHEDULED)
    services = [world.launch(release=release) for _ in range(2)]
    world.until(lambda: any("managed" in mark for mark in world.marks()))
    world.taint(a, {"key": "aws-node-termination-handler/spot-itn", "effect": "PreferNoSchedule"})
    world.until(lambda: story.counts == [1, 2] and world.fenced() == [a])

    command = world.lab.control_plane.command(
        "helm", "uninstall", release.name, "-n", release.namespace
    )
    home = {"HOME": os.fspath(world.lab.folder)}
    with subprocess.Popen(command, env=clean_environment(home)) as helm:
        result = release.run_hook()
        assert helm.wait(120) == 0, result.stdout + result.stderr

    assert all(service.running for service in services)
    world.expect_stayed(story)
    world.expect_quiet()
    assert world.marks() == []
    assert world.api.list("PodDisruptionBudget", world.namespace) == []
    assert world.api.list("Lease", release.namespace) == []
