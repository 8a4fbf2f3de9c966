"""A notice can come weeks ahead, so it must outlive restarts and other notices."""

import time

FLAGS = ("--maintenance-lead=1h", "--max-notice-age=2s")


def is_stored(world, windows=1):
    def stored():
        nodes = world.api.list("Node")
        texts = (node["metadata"].get("annotations", {}).get("reactor/notices") for node in nodes)
        return any(text and text.count('"starts"') == windows for text in texts)

    return stored


def test_the_second_window_of_a_node_outlives_the_first(world):
    a, b = world.nodes()
    flags = ("--maintenance-lead=1s", "--max-notice-age=2s")
    service = world.start(*flags)
    first = int(time.time()) + 3
    world.announce_maintenance(a, first), world.announce_maintenance(a, first + 12)
    world.until(is_stored(world, windows=2))
    world.until(is_stored(world, windows=1), "the first window to come")
    world.until(lambda: not world.posted_state().notices)
    service.kill()
    story = world.deploy(on=a)

    world.start("--maintenance-lead=1s", "--max-notice-age=1h", world.forget_the_topic())

    world.expect_moved(story, to=b)
    assert story.replicas[1][0] >= first + 11
