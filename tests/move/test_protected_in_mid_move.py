"""A move that is under way does not make a workload `Protected`."""

from dataclasses import replace

import pytest

from reactor.model.phases import Phase
from reactor.model.reasons import Reason
from reactor.model.settings import Settings
from reactor.move.decide import decide
from reactor.report.reporter import protection_status
from reactor.store.view import View
from tests.simulation.simulation import at_rest


@pytest.mark.parametrize(
    ("has_webhook", "labels", "verdict"),
    [
        (True, {}, Reason.PROTECTED),
        (False, {}, Reason.NO_BUDGET),
        (True, {"on-eviction": "false"}, Reason.NO_BUDGET),
        (True, {"ready": "started"}, Reason.GAP_AT_HAND_OVER),
    ],
)
def test_check_gives_the_same_verdict_before_and_during_a_move(has_webhook, labels, verdict):
    sim, key = at_rest(settings=Settings(has_webhook=has_webhook), budget=None, labels=labels)
    settings = replace(sim.settings, is_read_only_command=True)

    def checked():
        return protection_status(decide(View(sim.cache, settings, sim.now), key).decision)

    assert checked() is verdict
    sim.cordon("a")
    sim.settle()
    assert sim.decisions[key].phase is Phase.STARTING
    assert checked() is verdict
