"""How load balancers, sidecars and missing probes change the waits of a move."""

import pytest

from reactor.kinds.registry import BY_KIND
from reactor.model.reasons import Reason
from tests.move.traffic_scene import ALB, served

NLB = "service.beta.kubernetes.io/aws-load-balancer-"
BACKEND = {"service": {"name": "api"}}
HOOK = {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
PROBE = {"readinessProbe": {"tcpSocket": {"port": 8080}}}
PORT = {"ports": [{"containerPort": 8080, "name": "http"}]}
GATE = {"readinessGates": [{"conditionType": "target-health.elbv2.k8s.aws/k8s-shop-api"}]}


def binding(scene, group="elbv2.k8s.aws", **spec):
    spec["serviceRef"] = {"name": "api", "port": 80}
    scene.create(f"TargetGroupBinding.{group}", "api", spec=spec)


def annotated(**annotations):
    return lambda scene: scene.service("front", annotations=annotations)


@pytest.mark.parametrize(
    "declare",
    [
        lambda scene: scene.ingress(),
        lambda scene: scene.ingress(defaultBackend=BACKEND),
        lambda scene: scene.ingress(
            {}, ingressClassName="azure-alb-external", defaultBackend=BACKEND
        ),
        lambda scene: scene.ingress({"kubernetes.io/ingress.class": "azure/application-gateway"}),
        lambda scene: binding(scene, targetType="ip"),
        lambda scene: binding(scene, "eks.amazonaws.com"),
        lambda scene: scene.service("front", type="LoadBalancer"),
        annotated(**ALB),
        annotated(**{f"{NLB}nlb-target-type": "ip"}),
        annotated(**{f"{NLB}type": "nlb-ip"}),
        annotated(**{"cloud.google.com/neg": '{"exposed_ports": {"80": {}}}'}),
        annotated(**{"cloud.google.com/neg-status": '{"network_endpoint_groups": {"80": "k8s1"}}'}),
    ],
)
def test_a_cloud_load_balancer_gets_a_minute_for_the_spare_and_one_for_the_old_pod(declare):
    scene, story = served()
    declare(scene)

    assert Reason.NO_READINESS_GATE in scene.findings_of(story)
    assert scene.move(story, counts=[1]) == [(story.first.name, 120, 60, ("app",))]


@pytest.mark.parametrize(
    "declare",
    [
        annotated(**{"cloud.google.com/neg": '{"ingress":true}'}),
        lambda scene: scene.service(
            "front", annotations={f"{NLB}nlb-target-type": "instance"}, type="LoadBalancer"
        ),
        lambda scene: scene.ingress(defaultBackend={"service": {"name": "another"}}),
    ],
)
def test_a_load_balancer_that_does_not_target_the_pod_changes_nothing(declare):
    scene, story = served()
    declare(scene)

    assert scene.findings_of(story) == {}
    assert scene.move(story)[0].isolated_for == 5


@pytest.mark.parametrize(
    ("kind", "raw"),
    [
        ("Ingress", {"spec": {"ingressClassName": "nginx", "defaultBackend": BACKEND}}),
        ("TargetGroupBinding.elbv2.k8s.aws", {"spec": {"targetType": "instance"}}),
    ],
)
def test_a_route_through_a_proxy_is_not_kept(kind, raw):
    assert BY_KIND[kind].slim({"metadata": {"name": "front"}, **raw}) is None


@pytest.mark.parametrize(
    ("pod", "ready_for", "isolated_for"),
    [
        (GATE, 62, 60),
        ({"readinessGates": [{"conditionType": "InPlaceUpdateReady"}]}, 120, 60),
        ({"containers": [{"name": "app", **PROBE, **HOOK}]}, 60, 0),
        ({"containers": [{"name": "app", **PROBE, **HOOK}], **GATE}, 0, 0),
    ],
)
def test_a_gate_saves_the_first_minute_and_a_hook_the_second(pod, ready_for, isolated_for):
    scene, story = served({"method": "detach"}, pod=pod)
    scene.ingress()

    assert scene.move(story, counts=[1])[0][1:3] == (ready_for, isolated_for)


def test_before_a_deadline_the_spare_is_registered_first():
    scene, _ = served()
    scene.ingress()
    scene.interrupt("a")

    [removal] = scene.until(lambda: scene.removals, 200)

    assert (removal.other_ready_for, removal.isolated_for) == (89, 29)


def test_a_stateful_set_waits_for_the_load_balancer_at_both_hand_overs():
    scene, story = served(kind="StatefulSet")
    scene.ingress()

    assert Reason.CANNOT_ISOLATE in scene.findings_of(story)
    assert all(removal.other_ready_for > 60 for removal in scene.move(story, new_pods=2))


def test_a_pod_is_not_isolated_if_its_node_would_then_drop_the_load_balancers_requests():
    scene, story = served(service={"type": "LoadBalancer", "externalTrafficPolicy": "Local"})

    assert "externalTrafficPolicy" in scene.findings_of(story)[Reason.CANNOT_ISOLATE]
    assert scene.move(story) == [(story.first.name, 60, 0, ())]


def test_a_timer_too_short_for_the_load_balancer_still_spares_the_clients_of_kube_proxy():
    scene, story = served({"scale-down-after": "15s"})
    scene.kubelet_period = 1001
    scene.ingress()

    assert scene.move(story) == [(story.first.name, 15, 5, ())]


def test_a_move_that_is_undone_keeps_the_pod_that_the_load_balancer_knows():
    scene, story = served()
    scene.ingress()
    scene.cordon("a")
    scene.until(lambda: scene.isolated(story), 100)

    scene.label(story.key, {"enabled": "false"})

    scene.expect_moved(story, "b", counts=[1])


def test_a_move_that_is_undone_keeps_the_old_pod_if_the_spare_has_failed_since():
    scene, story = served()
    scene.ingress()
    scene.cordon("a")
    scene.until(lambda: scene.isolated(story), 100)
    scene.held.add("b")
    scene.put(*scene.pods_on("b", story), ready_since=None)
    scene.run(70)
    scene.held.clear()
    scene.run(2)

    scene.cordon("a", on=False)

    scene.until(lambda: len(scene.pods(story.key)) == 1)
    assert scene.serves_on(story) == ["a"]


@pytest.mark.parametrize(("address", "is_reported"), [("10.96.0.9", True), ("None", False)])
def test_a_service_that_keeps_unready_pods_is_reported_unless_it_is_headless(address, is_reported):
    scene, story = served(service={"publishNotReadyAddresses": True, "clusterIP": address})

    assert (Reason.CANNOT_ISOLATE in scene.findings_of(story)) == is_reported


def container(name, *parts):
    return {"name": name, **{key: value for part in parts for key, value in part.items()}}


NATIVE = {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("containers", "is_isolated"),
    [
        ([container("app", HOOK)], False),
        ([container("app", PORT), container("cloud-sql-proxy", HOOK)], True),
        ([container("cloud-sql-proxy", HOOK), container("app")], True),
        ([container("helper", HOOK), container("app", PORT)], True),
        ([container("app"), container("pool", {"ports": [{"containerPort": 5432}]}, HOOK)], True),
        ([container("helper"), container("app", PORT, HOOK)], False),
        ([container("app", HOOK), container("oauth2-proxy", PORT)], True),
        ([container("app"), container("oauth2-proxy", PORT, HOOK)], True),
        ([container("app", HOOK), container("oauth2-proxy", PORT, HOOK)], False),
        ([container("app", HOOK), container("front", PORT, NATIVE)], True),
    ],
)
@pytest.mark.parametrize("target", [8080, "http"])
def test_only_a_hook_on_the_container_that_serves_saves_the_waits(containers, is_isolated, target):
    pod = {
        "containers": [one for one in containers if "restartPolicy" not in one],
        "initContainers": [one for one in containers if "restartPolicy" in one],
    }
    scene, story = served(service={"ports": [{"port": 80, "targetPort": target}]}, pod=pod)

    [removal] = scene.move(story)

    assert (removal.isolated_for, removal.other_ready_for > 0) == (5 * is_isolated, is_isolated)


@pytest.mark.parametrize(
    ("containers", "is_unproven"),
    [
        ([container("model"), container("istio-proxy", PROBE)], True),
        ([container("helper", PROBE), container("model", PORT)], True),
        ([container("llm-proxy", PORT), container("otel-collector", PROBE)], True),
        ([container("model"), container("oauth2-proxy", PORT, PROBE)], True),
        ([container("helper"), container("model", PORT, PROBE)], False),
        ([container("model", PROBE), container("oauth2-proxy", PORT)], False),
        ([container("model"), container("queue-proxy", PORT, PROBE)], False),
        ([container("model", {"startupProbe": {"tcpSocket": {"port": 8080}}})], False),
    ],
)
def test_only_a_probe_on_the_container_that_serves_counts(containers, is_unproven):
    scene, story = served(pod={"containers": containers})

    assert (Reason.NO_READINESS_PROBE in scene.findings_of(story)) == is_unproven


def test_the_annotation_for_kubectl_names_the_main_container():
    pod = {"containers": [container("helper", PROBE), container("model")]}
    scene, story = served(pod=pod, annotations={"kubectl.kubernetes.io/default-container": "model"})

    assert "container model" in scene.findings_of(story)[Reason.NO_READINESS_PROBE]


UNPROBED = {"containers": [container("model")]}


@pytest.mark.parametrize(("kind", "new_pods"), [("Deployment", 1), ("StatefulSet", 2)])
def test_a_new_pod_with_no_probe_gets_the_declared_start_up(kind, new_pods):
    scene, story = served({"start-up": "60s"}, pod=UNPROBED, kind=kind)
    scene.run(61)

    assert scene.findings_of(story) == {}
    assert all(removal.other_ready_for > 60 for removal in scene.move(story, new_pods=new_pods))


def test_a_spare_with_a_probe_does_not_wait_out_the_declared_start_up():
    scene, story = served({"start-up": "60s"})

    assert scene.move(story)[0].other_ready_for <= 17


def test_an_old_pod_that_is_still_loading_is_no_gap_of_the_move():
    scene, story = served({"start-up": "60s"}, pod=UNPROBED)

    scene.move(story)

    assert [account["downSeconds"] for account in scene.until(lambda: scene.accounts)] == [0]


def test_the_account_has_the_time_in_which_only_a_loading_spare_ran():
    scene, _ = served({"start-up": "60s"}, pod=UNPROBED)
    scene.run(61)
    scene.cordon("a")
    scene.run(24)

    scene.kill_node(scene.truth.node("a"))

    [account] = scene.until(lambda: scene.accounts)
    assert account["downSeconds"] == 37
