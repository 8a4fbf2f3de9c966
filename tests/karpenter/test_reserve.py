"""A slow starter on a spot node, whose spare has to wait for a launch unless room is kept.

It also runs the commands of docs/slow-starters.md, and compares what they print.
"""

import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from harness.chart import UNSCHEDULED, Release
from harness.karpenter import HOLDS
from harness.manual import not_printed, steps
from reactor.lab.kubelets import is_ready
from reactor.lab.stage import BIG

pytestmark = pytest.mark.karpenter

LAUNCH, START_UP, NOTICE = 60, 80, 120
PLACEHOLDERS = "reserve"


def slow_starter(cloud, name, hold):
    stage = cloud.stage(name, capacity_type="spot")
    cloud.karpenter.slow_down(stage.name, LAUNCH)  # the first launch is the one to learn from
    stage.deploy(1, BIG, startup=START_UP, **HOLDS[hold])
    return stage


def survey(cloud, stage):
    return cloud.world.cli_json("survey", "-n", stage.name)


def follow(cloud, page, count):
    """Run the page's next commands. Returns the lines that it shows and they did not print."""
    wrong = []
    for _ in range(count):
        command, shown = next(page)
        program, *arguments = shlex.split(command)
        run = (
            cloud.world.cli
            if program == "reactor"
            else partial(cloud.lab.control_plane.run, program)
        )
        output = run(*arguments).stdout
        print(f"$ {command}\n{output}")
        wrong += not_printed(shown, output)
    return wrong


def placeholders(cloud):
    pods = cloud.lab.api.list("Pod", PLACEHOLDERS)
    return [pod for pod in pods if "reactor-reserve" in pod["metadata"]["labels"] and is_ready(pod)]


def interrupt(cloud, stage):
    """As on AWS, where Karpenter deletes the claim at once. Returns the margin that there was."""
    [story] = stage.stories
    [node] = story.nodes()
    [claim] = [
        one for one in cloud.karpenter.claims(stage.name) if one["status"]["nodeName"] == node
    ]
    deadline = time.time() + NOTICE
    cloud.interrupt(node)
    cloud.lab.api.delete("NodeClaim", "", claim["metadata"]["name"])
    stage.finish(lambda: node not in stage.nodes())
    return deadline - max(story.ready_at.values())


def test_the_reserve_closes_the_gap_that_survey_foretold_and_is_whole_again_afterwards(cloud):
    cloud.start()
    with ThreadPoolExecutor() as threads:
        stages = bare, covered = list(
            threads.map(slow_starter, [cloud, cloud], ["bare", "models"], ["webhook", "none"])
        )
        page = steps("slow-starters.md")
        wrong = follow(cloud, page, 3)
        reserve = survey(cloud, covered)["reserve"]["values"]
        values = UNSCHEDULED | {"reserve": reserve, "webhook": {"enabled": False}}
        Release(cloud.lab, PLACEHOLDERS, values)
        [first] = cloud.world.until(lambda: placeholders(cloud), "the reserve's node", 2 * LAUNCH)
        wrong += follow(cloud, page, 1)
        foretold = [survey(cloud, stage)["workloads"][0] for stage in stages]
        for stage in stages:
            stage.begin(launch=LAUNCH)

        margins = list(threads.map(interrupt, [cloud, cloud], stages))

    costs = [stage.cost() for stage in stages]
    print(*zip(foretold, margins, costs, strict=True), sep="\n")
    assert [one["marginSeconds"] for one in foretold] == pytest.approx(margins, abs=5)
    assert [one["launchAssumed"] for one in foretold] == [False, False]
    assert costs[0].down == pytest.approx(foretold[0]["spotGapSeconds"], abs=5)
    assert costs[0].down > 0 == costs[1].down
    assert [(cost.new_pods, cost.launched) for cost in costs] == [([1], 1), ([1], 1)]
    [refilled] = cloud.world.until(lambda: placeholders(cloud), "the reserve to be refilled")
    assert (
        covered.stories[0].nodes() == [first["spec"]["nodeName"]] != [refilled["spec"]["nodeName"]]
    )

    time.sleep(45)  # Karpenter looks every 10 s, and thinks a consolidation over for 15 s
    assert [(stage.cost().new_pods, stage.cost().launched) for stage in stages] == [([1], 1)] * 2
    assert [len(stage.nodes()) for stage in stages] == [1, 2]
    assert placeholders(cloud) == [refilled]
    assert not cloud.marks(bare) + cloud.marks(covered)
    assert wrong + follow(cloud, page, 1) == []
    assert next(page, None) is None
