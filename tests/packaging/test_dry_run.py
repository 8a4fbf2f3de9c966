import json

from harness.chart import UNSCHEDULED, Release
from harness.forked import run_cli
from reactor.lab.processes import LOOPBACK


def test_the_charts_dry_run_gives_the_verdicts_of_a_live_run(world):
    world.nodes()
    world.deploy(budget=False)
    world.deploy("own-budget", budget=False, labels={"pdb": "true", "on-eviction": "false"})
    world.deploy("unheld", budget=False, labels={"on-eviction": "false"})
    settings = {"dryRun": True, "method": "detach", "maxFencedShare": "50%"}
    values = UNSCHEDULED | {"namespaces": [world.namespace], "settings": settings}
    release = Release(world.lab, f"reactor-{world.namespace}", values)
    arguments, environment = release.command()
    variables = {one["name"] for one in release.pod_spec()["containers"][0]["env"]}
    assert {name for name in variables if "WEBHOOK" in name and "EXCLUDE" not in name} == {
        "REACTOR_WEBHOOK_ADDRESS"
    }
    environment["REACTOR_WEBHOOK_ADDRESS"] = f"{LOOPBACK}:1"  # nothing listens in a dry run

    service = world.lab.reactor(*arguments, environment=environment)
    world.services.append(service)
    outside = world.cli_json(
        "check",
        "-n",
        world.namespace,
        f"--lease-namespace={release.name}",
        f"--lease-name={release.name}",
    )
    world.api.delete("Lease", release.namespace, release.name)  # Argo CD leaves it out
    inside = json.loads(
        run_cli("check", arguments[-1], "-o", "json", environment=environment).stdout
    )

    for report in (outside, inside):
        assert {one["name"]: (one["reason"], one["method"]) for one in report["workloads"]} == {
            "api": ("Protected", "detach"),
            "own-budget": ("Protected", "detach"),
            "unheld": ("NoBudget", "detach"),
        }
        assert all(one["ok"] for one in report["setup"])
    unheld = 'reactor_unprotected_workloads{reason="NoBudget"}'
    world.until(
        lambda: service.metric("reactor_protected_workloads") == 2 * service.metric(unheld) == 2
    )
    assert world.writes() == []
