"""What the hold remembers of earlier drains, and what each process knows, on virtual time."""

from dataclasses import replace

from reactor.eviction.rulings import AllowReason
from reactor.model.node_groups import NodeSupply
from reactor.model.placement import Taint
from reactor.model.reasons import Reason
from reactor.model.settings import Settings
from reactor.report.reporter import protection_status
from tests.simulation.simulation import at_rest
from tests.simulation.webhook import Standby

WEBHOOK = Settings(has_webhook=True)


def try_to_drain(sim, pod, patience):
    """As kured does: it gives up, uncordons, and comes back an hour later."""
    sim.cordon("a")
    for _ in range(0, patience, 5):
        if sim.evict_by_name(sim.store.get(pod.key)):
            return True
        sim.run_for(5, every=5)
    sim.cordon("a", on=False)
    sim.run_for(3600, every=300)
    return False


def test_on_the_only_node_the_second_try_passes():
    sim, key = at_rest("a", WEBHOOK, budget=None)
    [pod] = sim.pods(key)

    assert [try_to_drain(sim, pod, patience=120) for _ in range(2)] == [False, True]
    assert sim.ruling.allow_reason is AllowReason.TIMED_OUT


def test_a_spare_that_never_starts_is_tried_for_two_drains_and_check_says_when_the_next_passes():
    sim, key = at_rest("ab", WEBHOOK, budget=None)
    [pod] = sim.pods(key)

    assert not try_to_drain(sim, pod, patience=120)
    assert protection_status(sim.decisions[key]) is Reason.PROTECTED
    assert not try_to_drain(sim, pod, patience=120)
    assert protection_status(sim.decisions[key]) is Reason.LAST_MOVE_FAILED
    assert try_to_drain(sim, pod, patience=5)


def test_where_no_node_comes_from_an_autoscaler_the_third_try_passes():
    sim, key = at_rest("a", replace(WEBHOOK, node_autoscaler=NodeSupply.YES), budget=None)
    [pod] = sim.pods(key)

    assert [try_to_drain(sim, pod, patience=120) for _ in range(3)] == [False, False, True]


def test_a_standby_counts_a_taints_deadline_from_when_the_leader_first_saw_it():
    sim, key = at_rest("a", WEBHOOK, budget=None)
    [pod] = sim.pods(key)
    sim.deploy(key)  # so no move starts, whose record would carry the deadline
    taint = Taint("aws-node-termination-handler/spot-itn", "NoSchedule")
    sim.put(sim.truth.node("a"), taints=(taint,))
    sim.run_for(60, every=60)
    assert not sim.evict_by_name(pod, Standby(sim))

    sim.run_for(60, every=60)

    assert sim.evict_by_name(sim.store.get(pod.key), Standby(sim))
    assert sim.ruling.allow_reason is AllowReason.STOP_TIME
