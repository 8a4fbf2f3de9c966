"""The chart's pods under the rules of OpenShift and of AKS Automatic.

Neither platform runs here. A ValidatingAdmissionPolicy states each one's rules to the API server.
"""

import pytest
import yaml

from harness.chart import CHART, UNSCHEDULED, Release, succeeded
from harness.mutating import VERSION
from harness.releases import COMMITS, unpack
from reactor.lab.api import ApiRefusalError, path_of
from tests.move.test_recreate import database, node, the_placeholder
from tests.packaging.test_chart import as_account
from tests.packaging.test_values import render

REQUESTS = {"requests": {"cpu": "1", "memory": "1Gi"}}
EVERY_POD = UNSCHEDULED | {
    "kafka": {"brokers": ["127.0.0.1:1"]},
    "reserve": [{"name": "spare", "resources": REQUESTS, "images": ["app:1"], **UNSCHEDULED}],
}
COMPONENTS = {"controller", "bridge", "reserve", "release"}
IDS = {"runAsUser", "runAsGroup", "fsGroup"}

ALL_CONTAINERS = "(object.spec.containers + object.spec.?initContainers.orValue([]))"
# The constraint restricted-v2 takes only ids from the namespace's range, here 1000680000/10000.
# The rest of what it asks is in the Pod Security level of every `Release`.
OPENSHIFT = [
    "object.spec.?securityContext.?fsGroup.orValue(1000680000) == 1000680000",
    "object.spec.?securityContext.?runAsUser.orValue(1000680000) / 10000 == 100068",
    f"{ALL_CONTAINERS}.all(one,"
    " one.?securityContext.?runAsUser.orValue(1000680000) / 10000 == 100068)",
]
AKS_AUTOMATIC = [
    "object.spec.containers.all(one, has(one.livenessProbe) && has(one.readinessProbe))",
    f"{ALL_CONTAINERS}.all(one, ['cpu', 'memory'].all(name,"
    " name in dyn(one).?resources.?requests.orValue({})))",
    f"{ALL_CONTAINERS}.all(one, one.image.contains(':') && !one.image.endsWith(':latest'))",
]


def enforce(world, rules):
    """Refuse new pods that break a rule, in the test's namespace and in that of its release."""
    name, refusal = world.namespace, "the platform refuses it"
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    namespaces = {
        "key": "kubernetes.io/metadata.name",
        "operator": "In",
        "values": [name, f"reactor-{name}"],
    }
    policy = {
        "matchConstraints": {
            "resourceRules": [pods | {"operations": ["CREATE"]}],
            "namespaceSelector": {"matchExpressions": [namespaces]},
        },
        "validations": [{"expression": rule, "message": refusal} for rule in rules],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    for suffix, spec in (("", policy), ("Binding", binding)):
        kind = f"ValidatingAdmissionPolicy{suffix}"
        world.create(kind, name, False, apiVersion=VERSION, spec=spec)
        path = path_of(kind, "", name, VERSION)
        world.cleanups.append(lambda path=path: world.api.call("DELETE", path))

    def refuses_a_bad_pod():
        spec = {"containers": [{"name": "app", "image": "app"}], "securityContext": {"fsGroup": 1}}
        pod = {"metadata": {"name": "bad"}, "spec": spec}
        try:
            world.api.call("POST", f"{path_of('Pod', name)}?dryRun=All", pod)
        except ApiRefusalError as error:
            return refusal in str(error)
        return False

    world.until(refuses_a_bad_pod, "the platform's rules to take effect")


def serve_the_api_of_openshift(world):
    kind, group = "CustomResourceDefinition", "security.openshift.io"
    names = {"kind": "SecurityContextConstraints", "plural": "securitycontextconstraints"}
    schema = {"openAPIV3Schema": {"type": "object"}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Cluster", "names": names, "versions": versions}
    name = world.create(kind, f"{names['plural']}.{group}", False, spec=spec)["metadata"]["name"]

    def is_served():
        return group in [one["name"] for one in world.api.call("GET", "/apis")["groups"]]

    def remove():
        world.api.delete(kind, "", name)
        world.until(lambda: not is_served(), "OpenShift's API to go")

    world.cleanups.append(remove)
    world.until(is_served, "OpenShift's API")


def helm(release, verb, *arguments):
    run = release.lab.control_plane.run
    return succeeded(run("helm", *verb.split(), release.name, *arguments, "-n", release.namespace))


def install(world, values, chart=CHART):
    release = Release(world.lab, f"reactor-{world.namespace}", values, chart)
    world.cleanups.append(lambda: helm(release, "uninstall", "--no-hooks"))
    return release


def admitted_pods(world, release):
    """Start the uninstall hook's Job too, and return a pod's spec for each of the components."""
    [job] = filter(None, yaml.safe_load_all(helm(release, "get hooks")))
    world.api.create(job)
    world.cleanups.append(
        lambda: world.api.delete("Job", release.namespace, propagationPolicy="Background")
    )

    def by_component():
        found = {
            pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod["spec"]
            for pod in world.api.list("Pod", release.namespace)
        }
        return found if found.keys() == COMPONENTS else None

    return world.until(by_component, "a pod of every component", 30)


def placeholder_of(world, release, home):
    world.start_with_webhook(f"--kafka-brokers={world.lab.kafka.address}", release=release)
    world.interrupt(home)
    placeholder = the_placeholder(world)
    assert placeholder["metadata"]["namespace"] == release.namespace
    return placeholder


def secret_modes(spec):
    return {one["secret"]["defaultMode"] for one in spec.get("volumes", ()) if "secret" in one}


def rendered_pods(lab, tmp_path, values):
    items = filter(None, yaml.safe_load_all(succeeded(render(lab, tmp_path, EVERY_POD | values))))
    pods = [one["spec"]["template"] for one in items if one["kind"] in ("Deployment", "Job")]
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod["spec"] for pod in pods}


def test_on_openshift_every_pod_leaves_its_ids_to_the_platform(world):
    home = node(world, "a")
    database(world, home)
    serve_the_api_of_openshift(world)
    enforce(world, OPENSHIFT)

    release = install(world, EVERY_POD)

    pods = admitted_pods(world, release)
    assert [name for name, spec in pods.items() if IDS & spec["securityContext"].keys()] == []
    assert secret_modes(pods["controller"]) == {0o444}
    # The chart's own policy sees a placeholder after OpenShift has filled it in.
    placeholder = placeholder_of(world, release, home)
    spec, labels = placeholder["spec"], placeholder["metadata"]["labels"]
    spec["securityContext"] |= {"fsGroup": 1000680000, "seLinuxOptions": {"level": "s0:c26,c15"}}
    spec["containers"][0]["securityContext"]["runAsUser"] = 1000680000
    filled_in = {"metadata": {"name": "filled-in", "labels": labels}, "spec": spec}
    path = f"{path_of('Pod', release.namespace)}?dryRun=All"
    assert as_account(world, release.name, release).call("POST", path, filled_in)["kind"] == "Pod"


def test_on_aks_automatic_every_pod_has_probes_and_requests(world):
    home = node(world, "a")
    second_image = {"initContainers": [{"name": "migrate", "image": "migrate:2"}]}
    database(world, home, containers={"resources": REQUESTS}, pod=second_image)
    enforce(world, AKS_AUTOMATIC)

    release = install(world, EVERY_POD)

    assert admitted_pods(world, release).keys() == COMPONENTS
    assert len(placeholder_of(world, release, home)["spec"]["containers"]) == 2


@pytest.mark.parametrize("version", COMMITS)
def test_an_upgrade_that_reuses_a_releases_values_finds_the_platform(world, tmp_path, version):
    release = install(world, UNSCHEDULED, str(unpack(COMMITS[version], tmp_path) / "helm/reactor"))
    before = release.pod_spec()

    helm(release, "upgrade", CHART, "--reuse-values")

    after = release.pod_spec()
    assert after["securityContext"] == before["securityContext"]
    assert after["containers"][0]["securityContext"] == before["containers"][0]["securityContext"]
    serve_the_api_of_openshift(world)
    helm(release, "upgrade", CHART, "--reuse-values")
    assert release.pod_spec()["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}


@pytest.mark.parametrize(
    ("values", "ids", "mode"),
    [
        ({}, dict.fromkeys(IDS, 65532), 0o440),
        ({"openShift": True}, {}, 0o444),
        ({"openShift": True, "podSecurityContext": {"fsGroup": 7}}, {"fsGroup": 7}, 0o440),
        (
            {"podSecurityContext": {"runAsUser": 1000680000, "fsGroup": None}},
            {"runAsUser": 1000680000, "runAsGroup": 65532},
            0o444,
        ),
    ],
)
def test_secrets_are_readable_whichever_ids_a_pod_has(lab, tmp_path, values, ids, mode):
    spec = rendered_pods(lab, tmp_path, values)["controller"]

    restricted = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    assert (spec["securityContext"], secret_modes(spec)) == (restricted | ids, {mode})


def test_the_value_can_deny_that_a_cluster_is_openshift(lab):
    arguments = ("template", CHART, "--api-versions=security.openshift.io/v1")
    assert "runAsUser" not in succeeded(lab.control_plane.run("helm", *arguments))
    assert "runAsUser" in succeeded(
        lab.control_plane.run("helm", *arguments, "--set=openShift=false")
    )


def test_the_security_contexts_reach_every_pod_and_container(lab, tmp_path):
    values = {
        "podSecurityContext": {"supplementalGroups": [5]},
        "securityContext": {"readOnlyRootFilesystem": False},
    }

    pods = rendered_pods(lab, tmp_path, values)

    assert pods.keys() == COMPONENTS
    for spec in pods.values():
        assert spec["securityContext"]["supplementalGroups"] == [5]
        for container in spec["containers"] + spec.get("initContainers", []):
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": False,
            }
