"""The one label is never weaker than a budget, whatever has happened before."""

from hypothesis import given, settings
from hypothesis import strategies as st

from reactor.model.objects import Node
from reactor.model.reasons import Reason
from reactor.model.writes import Evict
from reactor.report.reporter import protection_status
from tests.simulation.histories import HISTORIES, SHAPES, Play
from tests.simulation.test_fleets import generated

many = settings(generated, max_examples=4 * generated.max_examples)
ANY_SHAPE = st.sampled_from(list(SHAPES))


@many
@given(ANY_SHAPE, HISTORIES)
def test_the_webhook_has_no_gap_that_a_budget_has_not_unless_the_list_explains_it(shape, history):
    budget, webhook = (Play(shape, hold).play(history) for hold in ("budget", "webhook"))

    unexplained = {event for event, is_listed in webhook.gaps.items() if not is_listed}

    assert unexplained <= set(budget.gaps)


@many
@given(ANY_SHAPE, HISTORIES, st.sampled_from(["ab", "abcdefgh"]))
def test_after_any_history_protected_means_that_a_drain_ends_with_no_gap(shape, history, nodes):
    play = Play(shape, "webhook", nodes).play([one for one in history if one[0] != "notice"])
    sim, key = play.sim, play.key
    sim.faults = {}
    if "deploy" in str(history) or shape == "detached":
        play.deny("nothing")  # only detach will do, and no dry run is modelled
    play.wait(1)
    if protection_status(sim.decisions[key]) is not Reason.PROTECTED or not sim.serving(key):
        return

    play.gaps, node = {}, play.home()
    others = (one for one in sim.truth.all(Node) if one.name != node)
    has_room = any(one.ready and not one.unschedulable for one in others)
    if sim.decisions[key].record and not has_room:
        return  # the room is judged at rest only, since a move takes some of it
    for _ in range(40):
        play.drain(node=node)
        play.wait(5)
        play.start_pods()
        assert not play.gaps
        if node not in sim.nodes_of(key):
            return
    raise AssertionError(f"the drain hangs: {sim.status(key)}")


@many
@given(HISTORIES, st.sampled_from(["a", "abcd"]))
def test_a_pod_that_is_recreated_is_restarted_only_by_an_eviction_and_no_drain_hangs(
    history, nodes
):
    play = Play("recreated", "webhook", nodes)
    play.play([event for event in history if "deploy" not in event[0]])
    sim, key = play.sim, play.key
    assert not any(isinstance(write, Evict) or write.target.key == key for write in sim.writes)
    sim.faults, node = {}, play.home()
    for _ in range(60):
        play.drain(node=node)
        play.wait(5)
        play.start_pods()
        if node not in sim.nodes_of(key):
            return
    raise AssertionError(f"the drain hangs: {sim.status(key)}")
