"""Moves under an autoscaler, at exact moments on virtual time."""

from dataclasses import replace

import pytest

from reactor.methods.bounds import raise_bounds, restore_bounds
from reactor.model.notices import Cause
from reactor.model.objects import Autoscaler
from reactor.model.reasons import OUTCOMES, Reason
from reactor.model.writes import AmendMove, EndMove
from tests.simulation.simulation import Simulation, at_rest


def test_an_hpa_that_acts_once_on_its_old_ceiling_does_not_end_the_surge():
    sim, key = at_rest(autoscaled=True)
    sim.notify("a", Cause.INTERRUPTION)
    sim.settle()

    sim.put(sim.workload(key), replicas=1, replica_managers=("kube-controller-manager",))
    sim.sync()
    while sim.step():
        pass

    sim.run_for(3, every=1, each_time=sim.start_pods)
    assert [note.reason for note in sim.news if note.reason in OUTCOMES] == [Reason.MOVED]
    assert [pod.node for pod in sim.pods(key)] == ["b"]


def release(sim):
    sim.settings = replace(sim.settings, releasing=True)
    sim.restart()


def uncordon(sim):
    sim.put(sim.truth.node("a"), unschedulable=False)


def wait_past_the_timeout(sim):
    sim.now += 601


@pytest.mark.parametrize("autoscaled", [False, True])
@pytest.mark.parametrize(
    ("ending", "reason", "words"),
    [
        (Simulation.start_pods, Reason.MOVED, "Moved from node a to b"),
        (release, Reason.RELEASED, "reactor release"),
        (uncordon, Reason.CALLED_OFF, "no longer leaving"),
        (wait_past_the_timeout, Reason.TIMED_OUT, "is not available"),
    ],
)
def test_a_surge_ends_for_the_same_reason_when_an_autoscaler_lowers_the_count_first(
    autoscaled, ending, reason, words
):
    sim, key = at_rest(autoscaled=autoscaled)
    sim.put(sim.truth.node("a"), unschedulable=True)
    sim.settle()

    ending(sim)
    sim.settle()

    [outcome] = [note for note in sim.news if note.reason in OUTCOMES]
    lowering = [one for one in sim.writes if isinstance(one, AmendMove | EndMove) and one.change]
    assert len(lowering) == (not autoscaled)
    assert (outcome.reason, sim.workload(key).replicas) == (reason, 1)
    assert words in outcome.message


def test_an_autoscaler_that_is_replaced_during_a_surge_is_not_fought():
    sim, key = at_rest(autoscaled=True, labels={"method": "scale"})
    sim.put(sim.truth.node("a"), unschedulable=True)

    def replace_the_autoscaler():
        [scaler] = sim.truth.all(Autoscaler)
        sim.put(
            scaler,
            minimum=1,
            maximum=1,
            record=None,
            managed_field_entries=(),
            bound_managers=("argocd",),
        )

    sim.run_for(3600, every=10, each_time=replace_the_autoscaler)

    outcomes = [note for note in sim.news if note.reason in OUTCOMES]
    assert [note.reason for note in outcomes] == [Reason.REVERTED] * 3
    assert "argocd" in outcomes[0].message
    assert sim.workload(key).replicas == 1


def test_a_spare_that_fails_as_its_autoscaler_is_let_go_is_no_move():
    sim, key = at_rest(autoscaled=True)
    [old] = sim.pods(key)
    sim.notify("a", Cause.INTERRUPTION)
    sim.settle()
    sim.start_pods()
    while sim.workload(key).record.outcome is None:
        sim.sync()
        assert sim.step()
    [scaler], [spare] = sim.truth.all(Autoscaler), [p for p in sim.pods(key) if p.node == "b"]

    sim.put(scaler, minimum=1, maximum=1, record=None)
    sim.put(spare, ready_since=None)
    sim.settle()

    assert [note.reason for note in sim.news if note.reason in OUTCOMES] == [Reason.NOT_MOVED]
    assert [pod.uid for pod in sim.serving(key)] == [old.uid]


@pytest.mark.parametrize(
    ("edit", "restored"),
    [
        ({}, (1, 1)),
        ({"maximum": 9}, (1, 9)),
        ({"minimum": 3, "maximum": 4}, (3, 4)),
        ({"minimum": 1}, (1, 1)),
    ],
)
def test_only_the_bounds_that_still_have_reactors_values_are_restored(edit, restored):
    sim, _ = at_rest(autoscaled=True)
    [scaler] = sim.truth.all(Autoscaler)
    raised = raise_bounds(scaler, 1, "")
    values = {"minimum": raised.minimum, "maximum": raised.maximum, "record": raised.record}

    result = restore_bounds(sim.put(scaler, **values | edit))

    assert (result.minimum, result.maximum) == restored
