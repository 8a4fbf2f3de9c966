"""What a drain costs a server's clients, with real kubelets, kube-proxy and Traefik."""

import time

import pytest

from harness.crowd import SIZE, Crowd
from harness.lagging_balancer import LaggingBalancer
from harness.traefik import Traefik, backend
from reactor.lab.manifests import OPT_IN
from reactor.lab.nodes.shop import STARTUP, Server
from reactor.lab.nodes.traffic import RATE, steadily

pytestmark = pytest.mark.nodes

LAG = 20


@pytest.fixture
def open_crowd(cluster):
    traefik, crowds = Traefik(cluster), []

    def open_one(labels, **options):
        crowds.append(Crowd(cluster, traefik, OPT_IN | labels, **options))
        return crowds[-1]

    yield open_one
    traefik.process.kill()
    for crowd in crowds:
        print(cluster.kubectl("get", "events", "-n", crowd.shops[0].namespace))
        crowd.close()


def test_without_reactor_a_drain_loses_a_start_ups_worth_of_requests(open_shop):
    outcome = open_shop({}).drain()

    assert outcome.downtime > STARTUP
    assert len(outcome.requests.failures) > RATE * STARTUP / 2


@pytest.mark.parametrize(
    ("kind", "labels", "new_pods"),
    [
        pytest.param("Deployment", {}, 1, id="one-label"),
        pytest.param("Deployment", {"reactor/method": "detach"}, 1, id="detach"),
        pytest.param("StatefulSet", {}, 2, id="stateful-set"),
    ],
)
def test_servers_that_leave_together_with_the_leader_lose_no_request(
    open_crowd, record_property, kind, labels, new_pods
):
    result = open_crowd(labels, kind=kind).drain()

    # A server's close of a kept connection can cross a request, whatever a controller does.
    record_property("failed on kept connections", len(result.failures.pop("kept")))
    assert result.failures == {"new": [], "Traefik": []}
    assert (result.downtime, result.new_pods) == (0, new_pods * SIZE)
    assert min(result.sent.values()) > SIZE * 50


def test_a_long_isolation_lets_the_streams_of_a_server_that_exits_at_once_finish(open_crowd):
    crowd = open_crowd({"reactor/isolate-for": "25s"}, server=Server(on_sigterm="exit"))

    result = crowd.drain(streams=True)

    assert (result.failures, result.new_pods) == ({"Traefik": []}, SIZE)
    assert result.sent["Traefik"] > SIZE * 25


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_lagging_balancer_loses_requests_unless_an_ingress_declares_it(
    cluster, open_shop, is_declared
):
    shop = open_shop(OPT_IN)
    annotations = {"alb.ingress.kubernetes.io/target-type": "ip"} if is_declared else {}
    metadata = {"name": "front", "namespace": shop.namespace, "annotations": annotations}
    spec = {"ingressClassName": "alb", "defaultBackend": backend()}
    cluster.api.create({"kind": "Ingress", "metadata": metadata, "spec": spec})

    with LaggingBalancer(cluster, shop, LAG) as balancer, steadily(balancer.request, 10) as sent:
        outcome = shop.drain("--timeout=170s")
        time.sleep(LAG)

    assert (outcome.downtime, outcome.new_pods) == (0, 1)
    assert (sent.failures == []) == is_declared, sent.failures
