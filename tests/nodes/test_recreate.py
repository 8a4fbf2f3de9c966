"""On real kubelets, the image is pulled before the old pod stops, and no write is lost."""

import secrets

import pytest

from harness.nodes import replica_nodes
from harness.registry import Registry
from harness.volumes import Namespace, mounting
from reactor.lab import manifests
from reactor.lab.nodes.cluster import RELEASE
from reactor.lab.nodes.shop import python
from reactor.lab.processes import wait_for

pytestmark = pytest.mark.nodes

# It appends its node's name to a file, and prints all that the file has.
KEEPER = """
import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
with open("/data/nodes", "a") as file:
    file.write(os.environ["NODE"] + " ")
print(open("/data/nodes").read(), flush=True)
time.sleep(3600)
"""


@pytest.fixture
def registry(cluster):
    with Registry(cluster) as registry:
        yield registry
    for node in cluster.workers:
        cluster.kubectl("uncordon", node.name)


def test_the_image_is_there_before_the_old_pod_stops_and_its_data_after(
    cluster, registry, record_property
):
    api, name = cluster.api, f"t{secrets.token_hex(4)}"
    home = replica_nodes(cluster)[2]
    api.create({"kind": "Namespace", "metadata": {"name": name}})
    wait_for(lambda: api.list("ServiceAccount", name), "the namespace's account")
    folder = cluster.folder / name  # all the nodes see it, as they would a disk that is attached
    folder.mkdir()
    template = manifests.pod_template("db", home)
    template["spec"] |= mounting(
        Namespace(api, name), "data", csi=None, hostPath={"path": str(folder)}
    )
    keeper = python("db", KEEPER) | {
        "image": registry.image,
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    template["spec"]["containers"] = [keeper]
    api.create(manifests.workload("Deployment", name, "db", template, manifests.OPT_IN))
    story = cluster.history.of(name, "db")
    wait_for(story.serving, "the database to start")
    registry.delay, registry.served_at = 10, []

    cluster.kubectl("drain", home, "--timeout=120s")

    [pod] = wait_for(lambda: story.new_pods and story.serving(), "the next pod")
    went, node = next(at for at, ready in story.ready if not ready), pod["spec"]["nodeName"]
    pulls = [one["message"] for one in api.list("Event", name) if one["reason"] == "Pulled"]
    record_property("down, with a pull of 10 s", f"{story.downtime():.1f} s")
    assert [at < went for at in registry.served_at] == [True]
    assert any("already present" in message for message in pulls)
    logs = ("logs", "-n", name, pod["metadata"]["name"])
    assert wait_for(lambda: cluster.kubectl(*logs).split(), "its output") == [home, node]
    events = api.list("Event", RELEASE)
    of_placeholder = {
        one["reason"] for one in events if one["involvedObject"]["name"].startswith("for-db")
    }
    assert "Pulled" in of_placeholder
    assert of_placeholder.isdisjoint({"Created", "Started"})
    api.delete("Namespace", "", name)
    wait_for(lambda: not story.pods, "the database to stop")
