"""A command writes nothing, so it never shows a step as done that the service has yet to take."""

import pytest

from reactor.controller.rehearsal import decide_everything
from reactor.model.objects import Object
from reactor.operations.look import Look
from reactor.operations.status import describe_workload
from reactor.store.store import Store
from reactor.store.view import View
from tests.simulation.simulation import at_rest


def status_of(sim, key):
    store = Store()
    for item in sim.truth.all(Object):
        store.put(item)
    decisions = decide_everything(store, sim.settings, sim.now)
    look = Look(None, View(store, sim.settings, sim.now), decisions, {}, None, [])
    return describe_workload(look, sim.workload(key))


@pytest.mark.parametrize(
    ("method", "start", "end"),
    [
        ("scale", "scale from 1 to 2", "end the move from node a as Moved"),
        ("detach", "detach pod api-", "evict pod api-"),
    ],
)
def test_every_step_that_is_still_to_be_written_is_pending(method, start, end):
    sim, key = at_rest(labels={"method": method})
    sim.cordon("a")
    seen = []
    for _ in range(100):
        sim.start_pods()
        seen.append(status_of(sim, key))
        sim.sync()
        sim.step()

    assert sim.outcomes() == ["Moved"]
    assert {one["reason"] for one in seen}.isdisjoint({"Moved", "SurgeStarted", "PodEvicted"})
    pending = " ".join(one["message"] for one in seen if one["reason"] == "Pending")
    assert f"reactor would {start}" in pending
    assert f"reactor would {end}" in pending
