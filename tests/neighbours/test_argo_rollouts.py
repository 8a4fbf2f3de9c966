import pytest

from tests.neighbours.moves import drain, either_way, expect_clean_move

pytestmark = pytest.mark.neighbours

STARTUP = 3


def deploy(world, rollouts, node, weight=20):
    strategy = {"canary": {"steps": [{"setWeight": weight}, {"pause": {}}]}}
    world.lab.kubelets.startups[node] = "0.1"
    story = world.deploy(kind="Rollout", budget=False, startup=STARTUP, spec={"strategy": strategy})
    rollouts.wait_for_phase(world, "Healthy")
    return story


def stop_at_canary(world, rollouts, weight):
    """Returns the stable pod's node, and the stable revision's story. The canary is elsewhere."""
    leaving, stable = world.node("a"), rollouts.story_of_revision(world, "app:1")
    story = deploy(world, rollouts, leaving, weight)
    world.node("b")
    world.cordon(leaving)
    template = world.get("Rollout")["spec"]["template"]
    template["spec"]["containers"][0]["image"] = "app:2"
    world.patch("Rollout", "api", {"spec": {"template": template}})
    rollouts.wait_for_phase(world, "Paused")
    world.until(lambda: len(story.serving()) == 2, "the canary to serve")
    world.cordon(leaving, on=False)
    return leaving, stable


def expect_back_at_the_step(world, rollouts, stable, leaving):
    def has_moved():
        story = world.story()
        both_serve = len(story.pods) == len(story.serving()) == 2
        return both_serve and story.counts[-1] == 1 and leaving not in story.nodes()

    world.until(has_moved, "one pod of each revision, on the other node")
    world.expect_clean(nodes=False)
    rollouts.wait_for_phase(world, "Paused")
    assert world.get("Rollout")["status"]["currentStepIndex"] == 1
    assert len(stable.serving()) == 1


@either_way
def test_a_rollout_at_rest_moves_and_stays_healthy(world, rollouts, lose):
    leaving = world.node("a")
    story = deploy(world, rollouts, leaving)
    world.node("b")
    world.start_with_webhook()

    expect_clean_move(world, lose, leaving, story)

    rollouts.wait_for_phase(world, "Healthy")
    assert len(world.api.list("ReplicaSet", world.namespace)) == 1


@either_way
def test_the_stable_revision_moves_beside_a_small_canary(world, rollouts, lose):
    leaving, stable = stop_at_canary(world, rollouts, weight=20)
    world.start_with_webhook()

    finish = lose(world, leaving)

    expect_back_at_the_step(world, rollouts, stable, leaving)
    finish()
    assert not stable.had_gap
    assert world.story().new_pods == 2  # the canary and the spare


def test_where_argo_would_make_no_spare_the_drain_waits_for_the_timeout(world, rollouts):
    leaving, stable = stop_at_canary(world, rollouts, weight=50)
    world.patch("Rollout", "api", {"metadata": {"labels": {"reactor/timeout": "10s"}}})
    world.start_with_webhook()
    verdict = world.cli("check", "-n", world.namespace)

    drain(world, leaving)()

    expect_back_at_the_step(world, rollouts, stable, leaving)
    assert "NoSpareFromArgo" in verdict.stdout or not stable.had_gap
