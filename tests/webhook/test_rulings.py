"""Which evictions are held and which pass, on virtual time. No workload here has a budget."""

from reactor.eviction.rulings import Answer, rule_on
from reactor.model.notices import Cause
from reactor.model.reasons import Reason
from reactor.store.view import View
from tests.move.scene import Scene


def labelled(nodes="ab", **options):
    scene = Scene(nodes, has_webhook=True)
    story = scene.serve(budget=None, **options)
    scene.run()
    return scene, story


def dry_run(scene, pod, names_uid=True):
    """The answer to an eviction of whichever pod now has that name. Nothing is noted."""
    scene.sync()
    view = View(scene.cache, scene.settings, scene.now)
    return rule_on(view, scene.store.get(pod.key), names_uid).answer


def test_one_lone_eviction_moves_a_stateful_sets_pod_alone_and_fences_nothing():
    scene, story = labelled(kind="StatefulSet", labels={"timeout": "10s"})
    neighbour = scene.serve("other", budget=None)

    scene.refusal(story.first)

    assert "(eviction: " in scene.event(story, Reason.SURGE_STARTED).message
    scene.expect_moved(story, to="a", new_pods=2)
    assert scene.pods(story.key)[0].uid != story.first.uid
    assert (neighbour.counts, "Node" in dict(scene.written())) == ([1], False)


def test_an_eager_drainer_is_refused_until_reactor_has_let_the_pod_go_itself():
    scene, story = labelled()
    scene.cordon("a")

    def has_gone():
        old = scene.store.get(story.first.key)
        return old is None or scene.evict_by_name(old)

    assert not has_gone()
    scene.until(has_gone)

    scene.expect_moved(story, to="b")


def test_it_lets_go_before_a_deadline_that_the_spare_cannot_meet():
    scene, story = labelled("a")
    assert dry_run(scene, story.first) is Answer.HOLD

    scene.tell("a", Cause.INTERRUPTION, deadline=scene.now + 2)

    scene.event(story, Reason.HOLD_OPENED)
    assert scene.evict_by_name(scene.store.get(story.first.key))


def test_what_reactor_cannot_or_need_not_move_is_allowed_at_once():
    scene = Scene(has_webhook=True)
    cases = {
        "stranger": {"labels": {"enabled": None}},
        "refused": {"spec": {"strategy": {"type": "Recreate"}}},
        "switched-off": {"labels": {"on-eviction": "false"}},
        "pair": {"spec": {"replicas": 2}},
        "unready": {},
    }
    pods = [scene.serve(name, budget=None, **more).first for name, more in cases.items()]
    pods[-1] = scene.put(pods[-1], ready_since=None)
    scene.settle()

    assert [scene.evict_by_name(pod) for pod in pods] == [True] * len(cases)
    scene.run(10)
    assert scene.writes == []


def test_a_budget_that_a_sister_satisfies_is_no_hole():
    scene, story = labelled()
    scene.serve("sister", on="b", budget=None)
    scene.add_budget("both", {"team": "shop"}, min_available=1)

    scene.drain("a")

    scene.expect_moved(story, to="b")


def test_the_spare_is_held_while_the_old_pod_has_yet_to_be_removed(monkeypatch):
    scene, story = labelled(labels={"scale-down-after": "3s"})
    scene.cordon("a")
    scene.event(story, Reason.SPARE_READY)
    monkeypatch.setattr(scene, "run_controllers", lambda: None)
    scene.until(lambda: story.counts == [1, 2, 1])
    [spare] = scene.pods_on("b", story)

    scene.cordon("b")

    assert scene.serves_on(story) == ["a", "b"]
    assert dry_run(scene, spare) is Answer.HOLD
    scene.run()
    assert dry_run(scene, spare) is Answer.HOLD


def test_a_late_retry_by_name_is_told_that_its_pod_has_gone_while_the_old_node_is_leaving():
    scene, story = labelled(kind="StatefulSet", labels={"timeout": "4s"})
    scene.cordon("a")
    scene.expect_moved(story, to="b", new_pods=2)

    assert dry_run(scene, story.first, names_uid=False) is Answer.GONE
    assert dry_run(scene, story.first, names_uid=True) is Answer.HOLD

    scene.restart()
    scene.run(10)
    assert dry_run(scene, story.first, names_uid=False) is Answer.GONE
    scene.cordon("a", on=False)
    scene.until(lambda: dry_run(scene, story.first, names_uid=False) is Answer.HOLD)
    assert (story.new_pods, story.had_gap) == (2, False)


def test_a_pod_that_asks_karpenter_to_leave_it_is_held_and_moved_once_it_is_really_evicted():
    scene, story = labelled(annotations={"karpenter.sh/do-not-disrupt": "true"})
    assert scene.protection(story) is Reason.PROTECTED
    scene.cordon("a")
    scene.waits(story, Reason.DO_NOT_DISRUPT)

    scene.drain("a")

    scene.expect_moved(story, to="b")


def with_spare_and_successor():
    """A StatefulSet whose successor has just got ready. reactor has yet to act on that."""
    scene, story = labelled("abcd", kind="StatefulSet")
    scene.interrupt("a")

    def successor():
        pod = scene.store.get(story.first.key)
        return pod if pod and pod.uid != story.first.uid and pod.node else None

    scene.start(scene.until(successor))
    return scene, sorted(scene.serving(story.key), key=lambda pod: pod.name)


def test_a_successor_is_held_since_reactor_is_about_to_remove_the_spare():
    scene, (successor, _) = with_spare_and_successor()

    assert "the move needs this pod" in scene.refusal(successor)


def test_two_new_pods_on_leaving_nodes_are_held_since_reactor_evicts_one_of_them():
    scene, pods = with_spare_and_successor()
    for pod in pods:
        scene.cordon(pod.node)

    assert [dry_run(scene, pod) for pod in pods] == [Answer.HOLD, Answer.HOLD]

    scene.expect_arrived(scene.stories["api"], set("bcd") - {pod.node for pod in pods})
