"""The chart lets reactor's token create a placeholder, and no other pod."""

import copy

from harness.chart import UNSCHEDULED, Release, succeeded
from reactor.lab.api import ApiRefusalError, path_of
from tests.move.test_recreate import database, node, the_placeholder
from tests.packaging.test_chart import as_account

SECRET = {"name": "s", "secret": {"secretName": "reactor-webhook-token"}}
TOKEN = {"name": "t", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}
FROM_SECRET = {"name": "S", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
RUN = {"exec": {"command": ["sh"]}}
PROBES = {
    "runs a command": RUN,
    "has arguments": {"exec": {"command": ["/dev/null", "x"]}},
    "sends a request": {"httpGet": {"host": "127.0.0.1", "port": 1}},
    "opens a connection": {"tcpSocket": {"host": "127.0.0.1", "port": 1}},
    "calls by gRPC": {"grpc": {"port": 1}},
}
OF_THE_POD = {
    "a Secret": {"volumes": [SECRET]},
    "the host's files": {"volumes": [{"name": "h", "hostPath": {"path": "/"}}]},
    "a projected token": {"volumes": [TOKEN], "serviceAccountName": "default"},
    "a mounted token": {"automountServiceAccountToken": True},
    "an account": {"serviceAccountName": "reactor", "serviceAccount": "reactor"},
    "the host's network": {"hostNetwork": True},
    "the host's processes": {"hostPID": True},
    "a node by name": {"nodeName": "any"},
    "an init container": {"initContainers": [{"name": "i", "image": "app:1"}]},
    "a high priority": {"priorityClassName": "system-node-critical", "priority": None},
    "root": {"securityContext": {}},
}
OF_A_CONTAINER = {
    "another command": {"command": ["sh"]},
    "the image's command": {"command": None},
    "arguments": {"args": ["x"]},
    "a hook": {"lifecycle": {"postStart": RUN}},
    **{
        f"a {probe} that {does}": {probe: handler}
        for probe in ("livenessProbe", "readinessProbe", "startupProbe")
        for does, handler in PROBES.items()
    },
    "a Secret's key": {"env": [FROM_SECRET]},
    "a whole Secret": {"envFrom": [{"secretRef": {"name": "s"}}]},
    "privileges": {"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}},
    "a file over its command": {"terminationMessagePath": "/dev/null"},
}


def test_its_token_can_create_and_delete_only_placeholders_that_run_nothing(world):
    home = node(world, "a")
    database(world, home)
    world.start_with_webhook()
    world.interrupt(home)
    real, api = the_placeholder(world), as_account(world, "reactor")
    level = "pod-security.kubernetes.io/enforce"
    world.patch("Namespace", "reactor", {"metadata": {"labels": {level: "privileged"}}})
    restricted = {"metadata": {"labels": {level: "restricted"}}}
    world.cleanups.append(lambda: world.patch("Namespace", "reactor", restricted))

    def refusal(method, path, body=None):
        try:
            api.call(method, f"{path}?dryRun=All", body)
        except ApiRefusalError as error:
            return str(error)
        return ""

    def creating(pod=None, container=None, labels=real["metadata"]["labels"], namespace="reactor"):
        spec = copy.deepcopy(real["spec"]) | (pod or {})
        spec["containers"][0] |= container or {}
        body = {"metadata": {"name": "trial", "labels": labels}, "spec": spec}
        return refusal("POST", path_of("Pod", namespace), body)

    # Until then it would be Pod Security that refuses some of these.
    world.until(lambda: "reactor may" in creating({"hostPID": True}), "the level to change")
    refusals = {
        **{name: creating(pod=change) for name, change in OF_THE_POD.items()},
        **{name: creating(container=change) for name, change in OF_A_CONTAINER.items()},
        "no label": creating(labels={}),
    }
    own_pod = next(
        one for one in world.api.list("Pod", "reactor") if "for-" not in one["metadata"]["name"]
    )
    refusals["deleting another"] = refusal(
        "DELETE", path_of("Pod", "reactor", own_pod["metadata"]["name"])
    )

    assert creating() == ""
    assert creating(container={"livenessProbe": None, "readinessProbe": None}) == ""
    for name, words in refusals.items():
        assert "reactor may" in words, name
    assert "cannot create" in creating(namespace=world.namespace)


def test_without_the_policy_it_gets_no_right_to_create_pods(world):
    values = UNSCHEDULED | {"admissionPolicies": {"enabled": False}}
    release = Release(world.lab, f"reactor-{world.namespace}", values)
    uninstall = ("uninstall", release.name, "-n", release.name, "--no-hooks")
    world.cleanups.append(lambda: succeeded(world.lab.control_plane.run("helm", *uninstall)))

    service = world.start_standby(release=release)

    assert f"create pods in {release.name}" in service.output()
