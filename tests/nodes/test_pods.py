"""What only a real kubelet does to a pod."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.nodes import checked, event, replica_nodes
from reactor.lab import manifests
from reactor.lab.nodes.shop import NAME, PORT, Server, python
from reactor.lab.processes import wait_for

pytestmark = pytest.mark.nodes

SLEEP_UNTIL_TOLD = "import signal, sys; signal.signal(15, lambda *_: sys.exit()); signal.pause()"
UNLESS_SICK = "import os, socket; assert not os.path.exists('/tmp/sick'); socket.create_connection"


def follow(cluster, threads, shop):
    """The times that the present pod prints from its SIGTERM until it is killed."""
    [pod] = shop.story.serving()
    command = ("logs", "--follow", "-n", shop.namespace, pod["metadata"]["name"])

    def read():
        # The kubelet ends the stream with an error if the container is removed as it reads.
        printed, _, error = cluster.kubectl(*command).partition("rpc error")
        assert printed.strip(), f"the log of {pod['metadata']['name']} is empty: {error}"
        return [float(line) for line in printed.split()]

    return threads.submit(read)


def run_in(cluster, shop, *command):
    cluster.kubectl("exec", "-n", shop.namespace, f"deploy/{NAME}", "--", *command)


@pytest.mark.parametrize("method", ["scale", "detach"])
def test_sigterm_comes_after_the_overlap_and_the_whole_grace_period_follows(
    cluster, open_shop, method
):
    server = Server(on_sigterm="ignore", pod={"terminationGracePeriodSeconds": 6})
    shop = open_shop(manifests.OPT_IN | {"reactor/method": method}, server=server)

    with ThreadPoolExecutor(1) as threads:
        times = follow(cluster, threads, shop)
        shop.drain()

    first, *_, last = times.result()
    assert first > max(shop.story.ready_at.values()) + 1.5
    assert last - first > 5


def test_a_pod_whose_spare_never_gets_ready_is_stopped_gracefully_before_the_deadline(
    cluster, notices_forgotten, open_shop
):
    _, _, node = replica_nodes(cluster)
    only_there = f"import os; assert os.environ['NODE'] == '{node}'"
    container = {
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "readinessProbe": {"exec": {"command": ["python3", "-c", only_there]}, "periodSeconds": 2},
    }
    server = Server(0, "ignore", container=container, pod={"terminationGracePeriodSeconds": 5})
    shop = open_shop(manifests.OPT_IN, server=server, on=node)
    cluster.kubectl("label", "node", node, "reactor/spot-notice=24s")

    with ThreadPoolExecutor(1) as threads:
        times, deadline = follow(cluster, threads, shop), time.time() + 24
        cluster.api.create(manifests.node_event(node, "SpotInterrupted"))
        event(cluster, shop, "SurgeStarted")
        cluster.kubectl("drain", node, f"--pod-selector=app={NAME}", "--timeout=60s")

    assert deadline - 5 - 1 < times.result()[0] < deadline
    event(cluster, shop, "HoldOpened")


def test_a_flap_and_a_restart_change_neither_the_start_up_nor_the_next_move(cluster, open_shop):
    command = ["python3", "-c", f"{UNLESS_SICK}(('127.0.0.1', {PORT}))"]
    probe = {"exec": {"command": command}, "periodSeconds": 1, "timeoutSeconds": 5}
    shop = open_shop(manifests.OPT_IN, server=Server(container={"readinessProbe": probe}))
    start_up, story = checked(cluster, shop)["startUpSeconds"], shop.story

    run_in(cluster, shop, "touch", "/tmp/sick")
    wait_for(lambda: not story.serving(), "the probe to fail")
    run_in(cluster, shop, "rm", "/tmp/sick")
    wait_for(story.serving, "the probe to pass")
    wait_for(lambda: checked(cluster, shop)["startUpSeconds"] == start_up, "the first start-up")
    run_in(cluster, shop, "sh", "-c", "kill 1")
    wait_for(lambda: not story.serving(), "the container to end")
    wait_for(story.serving, "the container to be restarted")

    assert checked(cluster, shop)["startUpSeconds"] == start_up >= 3
    assert story.counts == [1]
    outcome = shop.drain()
    assert (outcome.downtime, outcome.new_pods) == (0, 1)


def test_init_containers_and_a_sidecar_count_as_start_up_and_are_waited_for(cluster, open_shop):
    sidecar = python("sidecar", SLEEP_UNTIL_TOLD) | {"restartPolicy": "Always"}
    pod = {"initContainers": [sidecar, python("download", "import time; time.sleep(5)")]}
    shop = open_shop(manifests.OPT_IN, server=Server(pre_stop_sleep=2, pod=pod))

    assert checked(cluster, shop)["startUpSeconds"] >= 5 + 3
    outcome = shop.drain()

    assert (outcome.requests.failures, outcome.downtime, outcome.new_pods) == ([], 0, 1)


def test_a_spare_counts_as_started_only_after_its_init_containers_and_startup_probe(
    cluster, open_shop
):
    sidecar = python("sidecar", SLEEP_UNTIL_TOLD) | {"restartPolicy": "Always"}
    started = {"tcpSocket": {"port": PORT}, "periodSeconds": 1, "failureThreshold": 60}
    late = {"tcpSocket": {"port": PORT}, "periodSeconds": 1, "successThreshold": 8}
    server = Server(
        on_sigterm="ignore",
        container={"startupProbe": started, "readinessProbe": late},
        pod={
            "initContainers": [sidecar, python("download", "import time; time.sleep(4)")],
            "terminationGracePeriodSeconds": 2,
        },
    )
    shop = open_shop(manifests.OPT_IN | {"reactor/ready": "started"}, server=server)

    with ThreadPoolExecutor(1) as threads:
        times = follow(cluster, threads, shop)
        outcome = shop.drain()

    born, ready = max(shop.story.born.values()), max(shop.story.ready_at.values())
    assert born + 4 + 3 < times.result()[0] < ready
    assert outcome.new_pods == 1
