"""Drift and offers. Karpenter does not run: each test does what it would do."""

from harness.world import BLOCKED, KARPENTER_TAINT

POOL = {"labels": {"karpenter.sh/nodepool": "default"}}


def pool(world, **disruption):
    world.create("NodePool", "default", False, spec={"disruption": disruption})


def test_a_drifted_node_that_only_a_singletons_budget_holds_is_freed(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    unheld = world.deploy("unheld", on=a, budget=False)
    world.start()

    world.claim(a, "Drifted")

    world.expect_moved(story, to=b)
    assert unheld.counts == [1]


def test_drifted_nodes_are_fenced_despite_a_taint_that_the_spare_tolerates(world):
    a, b = world.nodes()
    gpu = {"key": "example.com/gpu", "effect": "NoSchedule"}
    world.taint(a, gpu), world.taint(b, gpu)
    story = world.deploy(on=a, pod={"tolerations": [gpu | {"operator": "Exists"}]})
    world.claim(a, "Drifted"), world.claim(b, "Drifted")

    world.start()

    world.until(lambda: world.fenced() == [a, b] and world.placeholders())
    world.expect_moved(story, to=world.node("new"))
    assert [world.get("Node", node)["spec"]["taints"] for node in (a, b)] == [[gpu], [gpu]]


def test_drift_heeds_the_node_pools_disruption_budget(world):
    a, b = world.nodes(**POOL)
    pool(
        world,
        budgets=[{"nodes": "0", "reasons": ["Drifted"], "schedule": "@hourly", "duration": "1h"}],
    )
    story = world.deploy(on=a)
    world.claim(a, "Drifted")
    world.start()
    assert "NodePool default" in world.event("Paced")["message"]
    assert world.writes() == []

    world.patch("NodePool", "default", {"spec": {"disruption": {"budgets": [{"nodes": "10%"}]}}})

    world.expect_moved(story, to=b)


def test_an_offer_surges_all_the_nodes_singletons_and_when_taken_is_a_move(world):
    a, b = world.nodes()
    stories = [world.deploy(name, on=a) for name in ("api", "web")]
    world.start()

    world.tell(a, "DisruptionBlocked", BLOCKED)

    def budgets_are_open():
        budgets = world.api.list("PodDisruptionBudget", world.namespace)
        return all(budget["status"]["disruptionsAllowed"] for budget in budgets)

    world.until(budgets_are_open)
    world.expect_quiet()
    assert [story.nodes() for story in stories] == [[a, b], [a, b]]
    world.taint(a, KARPENTER_TAINT)
    for story in stories:
        world.expect_moved(story, to=b)
