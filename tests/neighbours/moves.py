"""The two ways in which these tests lose a node, and what a clean move is."""

import pytest


def drain(world, node):
    """Returns what to call once the pods have moved."""
    process = world.drain(node)

    def finish():
        assert process.wait(60) == 0, process.output()

    return finish


def start_drain(world, node):
    """Unlike `world.drain`, it also evicts pods that have an emptyDir, as operators' pods do."""
    command = world.lab.control_plane.command("kubectl", "drain", "--delete-emptydir-data", node)
    process = world.lab.spawn(f"drain-{node}", command)
    world.cleanups.append(process.kill)
    return process


def spot_notice(world, node):
    """By the node's name, since a node of the kwok provider has no instance id."""
    world.tell(node, "SpotInterrupted")
    return lambda: world.lab.kubelets.kill_node(node)


either_way = pytest.mark.parametrize("lose", [drain, spot_notice])


def wait_until_moved(world, story, node, seconds=60):
    def has_moved():
        alone = len(story.pods) == len(story.serving()) == story.counts[-1] == 1
        return story.had_gap or (alone and node not in story.nodes())

    world.until(has_moved, f"one replica, on another node than {node}", seconds)
    assert not story.had_gap, world.reasons()


def expect_settled(world, *stories, new_pods=1):
    """Waits out a period of the HPA and of Flux, either of which might yet undo the move."""
    world.expect_clean(nodes=False)
    world.expect_quiet(2.5)
    found = [(one.had_gap, one.new_pods, one.counts[-1], len(one.pods)) for one in stories]
    assert found == [(False, new_pods, 1, 1)] * len(stories), "gap, new pods, replicas and pods"


def expect_clean_move(world, lose, node, *stories):
    finish = lose(world, node)
    for story in stories:
        wait_until_moved(world, story, node)
    finish()
    expect_settled(world, *stories)
