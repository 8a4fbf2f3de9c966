import pytest

from reactor.lab import manifests
from reactor.lab.nodes.shop import STARTUP, Server
from reactor.lab.nodes.traffic import RATE

pytestmark = pytest.mark.nodes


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
def test_with_reactor_a_drain_leaves_no_gap(open_shop, record_property, kind, labels, new_pods):
    outcome = open_shop(manifests.OPT_IN | labels, kind=kind).drain()

    failures = outcome.requests.failures
    record_property("failed requests", f"{len(failures)} of {outcome.requests.sent}")
    assert (outcome.downtime, outcome.new_pods) == (0, new_pods)
    # Not zero: the kubelet's SIGTERM races kube-proxy's sync, which a busy machine can delay.
    assert len(failures) < RATE / 2, failures


def test_with_reactor_and_a_short_pre_stop_sleep_no_request_fails(open_shop):
    outcome = open_shop(
        manifests.OPT_IN, server=Server(pre_stop_sleep=2)
    ).drain()  # below the start-up

    assert outcome.requests.sent > RATE * STARTUP
    assert outcome.requests.failures == []
