"""The default timer, which gives kube-proxy time to send traffic to the new pod."""

import pytest

from reactor.model.notices import Cause
from reactor.model.objects import Key, Service
from reactor.model.placement import Selector
from tests.simulation.simulation import at_rest


def seconds_at_two_ready(app="api", has_pre_stop=False, **options):
    """For each hand-over, how long two pods were ready."""
    sim, key = at_rest(**options)
    sim.new(Service, Key("Service", "shop", "front"), selector=Selector((("app", app),)))
    sim.sync(["Service"])
    sim.notify("a", Cause.INTERRUPTION)
    spans = {}
    for _ in range(24):
        sim.settle()
        for pod in sim.pods(key):
            sim.put(pod, has_pre_stop=has_pre_stop)
        sim.start_pods()
        sim.settle()
        if len(pair := tuple(pod.uid for pod in sim.serving(key))) == 2:
            spans[pair] = spans.get(pair, 0) + 1
        sim.now += 1
    assert sim.nodes_of(key) == ["b"]
    return list(spans.values())


@pytest.mark.parametrize(
    ("options", "spans"),
    [
        ({}, [2]),
        ({"labels": {"method": "detach"}}, [2]),
        ({"kind": "StatefulSet"}, [2, 3]),  # the API has whole seconds, which are rounded up
        ({"kind": "StatefulSet", "labels": {"scale-down-after": "9s"}}, [9, 3]),
        ({"kind": "StatefulSet", "labels": {"scale-down-after": "0s"}}, []),
        ({"labels": {"scale-down-after": "0s"}}, []),
        ({"has_pre_stop": True}, []),
        ({"app": "another"}, []),
    ],
)
def test_both_pods_run_for_two_seconds_where_a_service_would_lose_requests(options, spans):
    assert seconds_at_two_ready(**options) == spans
