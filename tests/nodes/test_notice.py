"""A spot notice, from Karpenter's Event through the bridge's pod and Kafka to Jaeger."""

import json
import re
import time
from contextlib import ExitStack

import pytest

from harness.nodes import event, replica_nodes
from reactor.lab import manifests
from reactor.lab.jaeger import Jaeger
from reactor.lab.kafka import ApacheKafka
from reactor.lab.nodes.cluster import RELEASE
from reactor.lab.nodes.shop import PORT
from reactor.lab.nodes.traffic import traffic
from reactor.lab.processes import wait_for
from tests.nodes.conftest import PATIENT

pytestmark = pytest.mark.nodes

NOTICE = 30


@pytest.fixture
def jaeger(cluster, notices_forgotten):
    plane = cluster.control_plane
    with ExitStack() as stack:
        kafka = ApacheKafka(cluster.folder, plane.authority, stack, plane.address)
        jaeger = Jaeger(cluster.folder, stack, plane.address)
        kafka.wait()
        jaeger.wait()
        kafka.create_topic("reactor-notices")
        variables = [{"name": name, "value": text} for name, text in jaeger.environment.items()]
        cluster.install_chart(
            f"--set=kafka.brokers[0]={kafka.address},settings.spotNotice={NOTICE}s",
            f"--set-json=extraEnv={json.dumps(variables)}",
        )
        wait_for(lambda: len(cluster.api.list("Pod", RELEASE)) == 3, "the earlier pods to go")
        yield jaeger


def test_a_node_that_is_cut_off_at_its_deadline_costs_no_request(cluster, jaeger, open_shop):
    _, _, node = replica_nodes(cluster)
    shop = open_shop(manifests.OPT_IN, server=PATIENT, on=node)
    assert shop.story.nodes() == [node]

    with traffic(shop.address, PORT) as requests:
        cluster.api.create(manifests.node_event(node, "SpotInterrupted"))
        time.sleep(NOTICE)
        with cluster.cut_off(node):
            time.sleep(5)

    assert (requests.failures, shop.story.downtime(), shop.story.new_pods) == ([], 0, 1)
    assert node not in shop.story.nodes()
    [trace] = re.findall(r"trace (\w+)", event(cluster, shop, "Moved"))
    steps = {"surge", "notice", "fence", "scale-up", "wait", "hand-over"}
    wait_for(lambda: {span["operationName"] for span in jaeger.spans(trace)} >= steps, "the trace")
    assert {span["service"] for span in jaeger.spans(trace)} == {"reactor", "reactor-bridge"}
