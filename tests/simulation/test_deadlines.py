"""Under a deadline, the gap is as short as it can be, and the old pod gets its time to stop."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from reactor.model.notices import Cause
from reactor.model.reasons import Reason
from reactor.model.settings import Settings
from tests.simulation.simulation import at_rest
from tests.simulation.test_fleets import generated

NEVER = 10_000


def lose_the_node(notice, grace, start_up, known, launch, kind="Deployment"):
    """Returns the seconds down, the seconds that the old pod had to stop in, and the simulation."""
    labels = {} if known is None else {"start-up": str(known)}
    rules = Settings(has_webhook=True, spot_notice=notice, node_launch=launch or 60)
    sim, key = at_rest("a" if launch else "ab", rules, budget=None, labels=labels, kind=kind)
    sim.put(sim.truth.node("a"), is_autoscaled=True)
    old = sim.put(sim.pods(key)[0], termination_grace=grace, restarted=True)
    sim.restart()
    sim.notify("a", Cause.INTERRUPTION)
    sim.cordon("a")
    down, stopped, placed = 0, None, {}
    for second in range(min(launch + start_up, 400) + notice + 5):
        if launch and second == launch:
            sim.add_node("b")
        if second == notice:
            sim.kill_node(sim.truth.node("a"))
        sim.run_controllers()
        for _ in range(2):
            for pod in sim.pods(key):
                if pod.node == "b" and not pod.ready:
                    if pod.uid not in placed:
                        placed[pod.uid], pod = second, sim.put(pod, scheduled_at=sim.now)
                    if second >= placed[pod.uid] + start_up:
                        sim.put(pod, ready_since=sim.now)
            sim.settle()
        is_there = any(pod.uid == old.uid for pod in sim.pods(key))
        if is_there and second % 10 == 0:  # as Karpenter does, once its pauses have grown
            is_there = not sim.evict_by_name(sim.store.get(old.key))
        stopped = second if stopped is None and not is_there else stopped
        down += not sim.serving(key)
        sim.now += 1
    return down, notice - stopped, sim, key


@settings(generated, max_examples=generated.max_examples // 2)
@given(
    notice=st.sampled_from([30, 120]),
    grace=st.sampled_from([5, 30, 120]),
    start_up=st.sampled_from([3, 10, 28, 80, 110, 125]),
    error=st.sampled_from([0, 0, None, -20, 20]),
    launch=st.sampled_from([0, 0, 15, 60]),
    kind=st.sampled_from(["Deployment", "StatefulSet"]),
)
@example(notice=120, grace=120, start_up=10, error=None, launch=0, kind="Deployment")
def test_the_gap_and_the_stop_time_are_as_promised(notice, grace, start_up, error, launch, kind):
    known = None if error is None else max(1, start_up + error)
    stop_time, lead = min(grace, notice / 4), launch + start_up

    down, left_to_stop, *_ = lose_the_node(notice, grace, start_up, known, launch, kind)

    assert down <= max(0, lead - int(notice - stop_time))
    assert down == 0 or error != 0 or lead > notice
    was_on_course = known is not None and launch + known <= notice
    assert was_on_course or left_to_stop >= int(stop_time)


def test_a_starter_that_cannot_make_it_serves_until_its_stop_time_and_costs_one_pod():
    down, left_to_stop, sim, key = lose_the_node(120, 120, 125, known=125, launch=0)

    assert (down, left_to_stop, sim.born[key]) == (35, 30, 1)
    [missed] = (note for note in sim.news if note.reason is Reason.DEADLINE_MISSED)
    assert "was up" in missed.message


def test_a_spare_that_is_overdue_is_not_waited_for():
    _, left_to_stop, *_ = lose_the_node(120, 30, NEVER, known=10, launch=0)

    assert left_to_stop == 30


def test_a_timer_ends_at_the_stop_time():
    sim, key = at_rest(labels={"scale-down-after": "1h", "stop-time": "20s"})
    sim.notify("a", Cause.INTERRUPTION)

    sim.run_for(100, every=5, each_time=sim.start_pods)
    assert sim.nodes_of(key) == ["a", "b"]
    sim.settle()
    assert sim.nodes_of(key) == ["b"]
