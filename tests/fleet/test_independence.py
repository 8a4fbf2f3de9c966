"""A move with a deadline always starts, a failed one holds up no other, and no fence lingers."""

import orjson

from harness.world import preferring
from reactor.lab import manifests

POOL = "karpenter.sh/nodepool"


def test_four_spot_nodes_of_twelve_are_all_left_for_the_other_eight(world):
    nodes = world.nodes(12)
    spot = nodes[:4]
    stories = [
        world.deploy(f"w{n}", pod=preferring(*spot[n:], *spot[:n])) for n in range(len(spot))
    ]
    assert [story.nodes() for story in stories] == [[node] for node in spot]
    world.start()

    for node in spot:
        world.interrupt(node)

    for story in stories:
        world.expect_arrived(story, nodes[4:])
    world.expect_clean()


def test_failing_patches_to_another_noticed_node_cost_my_move_nothing(world, proxy):
    a, b, c = world.nodes(3)
    story = world.deploy(pod=preferring(a, c))
    world.start(server=proxy.url)
    refused = []

    def fail_on_b(request):
        if request.is_write and request.path.startswith(f"/api/v1/nodes/{b}"):
            refused.append(request.refuse(500))
            return True
        return False

    proxy.intercept = fail_on_b
    world.interrupt(b, partition=0), world.interrupt(a, partition=0)

    world.expect_moved(story, to=c)
    assert refused


def test_a_stuck_stateful_set_holds_no_turn(world):
    a, b, c = world.nodes(3)
    stuck = world.deploy(kind="StatefulSet", pod=preferring(a, c))
    other = world.deploy("other", on=b)
    world.hold_starts(c)
    world.start("--max-paced-surges=1")
    world.patch("Node", b, {"spec": {"taints": [{"key": "full", "effect": "NoSchedule"}]}})
    world.claim(a, "Drifted")
    world.lab.kubelets.set_ready(world.pods_on(c, stuck)[0], True)
    world.until(lambda: len(world.pods_on(c, stuck)) == 2, "the old ordinal to be made anew")
    world.claim(b, "Drifted")
    world.event("Paced", "other")
    world.lab.kubelets.startups.pop(c)

    world.time_out("StatefulSet")

    world.event("Stuck")
    world.expect_arrived(other, [c])


def time_out_for_want_of_room(world):
    a = world.node("a")
    story = world.deploy(on=a)
    world.start()
    world.cordon(a)
    world.until(lambda: "Unschedulable" in str(list(story.pods.values())), "the scheduler's word")
    world.time_out()
    world.expect_stayed(story)
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/timeout": None}}})
    return a, story


def test_a_back_off_for_want_of_room_ends_when_room_appears(world):
    _, story = time_out_for_want_of_room(world)
    world.node("small", cpu="50m")
    world.expect_quiet()
    assert story.counts == [1, 2, 1]

    world.expect_moved(story, to=world.node("b"), counts=[1, 2, 1, 2, 1], new_pods=2)


def test_a_back_off_after_a_cordon_does_not_hold_back_a_termination(world):
    a, story = time_out_for_want_of_room(world)

    world.tell(a, "InstanceTerminating")

    world.until(lambda: story.counts == [1, 2, 1, 2])


def test_a_spares_node_that_was_cordoned_for_a_moment_takes_it_again(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)
    world.start()
    world.cordon(a)
    world.pods_on(b, story)
    world.cordon(b)
    world.event("PodEvicted")
    world.lab.kubelets.startups.pop(b)

    world.cordon(b, on=False)

    world.expect_moved(story, to=b, new_pods=2)


def test_an_uncordon_withdraws_the_nodes_earlier_drain_notices(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    service = world.start()
    world.cordon(b)
    world.tell(b, "FailedDraining")
    world.caught_up(service)

    world.cordon(b, on=False)
    world.cordon(a)

    world.expect_moved(story, to=b)


def test_drifted_nodes_of_a_pool_that_the_spare_cannot_use_are_not_fenced(world):
    a, b = world.nodes(labels={POOL: "ours"})
    theirs = world.node("theirs", labels={POOL: "theirs"})
    story = world.deploy(on=a, pod={"nodeSelector": {POOL: "ours"}})
    for node in (a, b, theirs):
        world.claim(node, "Drifted")

    world.start()

    world.until(lambda: world.fenced() == [a, b] and story.counts == [1, 2])
    world.expect_moved(story, to=world.node("new", labels={POOL: "ours"}))
    assert ("nodes", theirs) not in world.writes()


def test_a_flood_about_one_crowded_node_costs_neither_the_lease_nor_a_real_notice(world):
    crowded, a, b = world.nodes(3)
    story = world.deploy(pod=preferring(a, b))
    for number in range(20):
        world.api.create(world.manifest(f"w{number}", on=crowded))
    world.until(lambda: all(world.story(f"w{number}").serving() for number in range(20)))
    service = world.start()
    event = {"reason": "SpotRebalanceRecommendation", "kind": "Node", "name": crowded}
    now = manifests.now_text()

    for batch in range(10):
        times = (now.replace("Z", f".{batch}{n:04}Z") for n in range(10_000))
        flood = [event | {"lastTimestamp": time} for time in times]
        world.publish(orjson.dumps(flood[:5000]), partition=0)
        world.publish(orjson.dumps(flood[5000:]), partition=0)
    world.interrupt(a, partition=0)

    world.expect_moved(story, to=b)
    counted = service.metrics().items()
    assert sum(count for series, count in counted if 'cause="rebalance"' in series) == 100_000
    assert "lost the lease" not in service.output()
