"""The lab's count of gaps, after its watch was broken for long enough to need a new list."""

import threading

import pytest

from reactor.lab import manifests
from reactor.lab.api import Feed
from reactor.lab.history import History
from reactor.lab.kubelets import is_ready


def start_pod(world, name, node):
    template = manifests.pod_template("api", node, 0.1)
    metadata = template["metadata"] | {"name": name, "namespace": world.namespace}
    world.api.create({"kind": "Pod", "metadata": metadata, "spec": template["spec"]})
    world.until(lambda: is_ready(world.get("Pod", name)))
    return world.get("Pod", name)


@pytest.mark.parametrize("has_successor", [True, False])
def test_a_new_list_shows_a_gap_only_if_no_pod_in_it_serves(world, has_successor):
    [node] = world.nodes(1)
    never_watches, history = threading.Event(), History()
    never_watches.set()
    feed = Feed(world.api, "Pod", never_watches)
    feed.subscribers.append(history.see_pod)
    old = start_pod(world, "api-1", node)  # by its name, it is listed before its successor
    feed.relist()

    if has_successor:
        start_pod(world, "api-2", node)
    world.lab.kubelets.set_ready(old, False)
    feed.relist()

    counts = [count for _, count in history.of(world.namespace, "api").ready]
    assert counts == ([1] if has_successor else [1, 0])
