"""How long the commands take in a large cluster."""

import statistics
import time

from benchmarks.arena import row, spread, wait_until_idle
from benchmarks.footprint import add
from harness.chart import succeeded
from harness.forked import run_afresh
from harness.releases import COMMITS, unpack
from reactor.lab.lab import open_lab

ABOUT_ONE_NAMESPACE = (("explain", "deployment/single-0-0"), ("check",), ("history",))


def survey(rounds):
    with open_lab(controllers=False) as lab:
        source = unpack(COMMITS["0.2.0"], lab.folder / "released")
        released = {"PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}
        assert "0.2.0" in succeeded(run_afresh("--version", environment=released))

        def seconds(*arguments, environment=None):
            began = time.perf_counter()
            done = run_afresh(
                *arguments, f"--kubeconfig={lab.service_kubeconfig}", environment=environment
            )
            assert done.stdout, done.stderr
            return time.perf_counter() - began

        def about_one_namespace():
            wait_until_idle()
            return [
                [seconds(*command, "-n", "team-0") for _ in range(2 * rounds + 1)]
                for command in ABOUT_ONE_NAMESPACE
            ]

        add(lab, nodes=7, namespaces=3)
        small = about_one_namespace()
        add(lab, nodes=660, namespaces=47, prefix="more-")
        for command, *times in zip(ABOUT_ONE_NAMESPACE, about_one_namespace(), small, strict=True):
            measure = f"`reactor {command[0]}` for one namespace, among 20,010 pods"
            ratio, cells = _compared(*times)
            row(measure, f"{cells[0]}; {ratio:.2f}x", f"among 210: {cells[1]}", "2x", ratio <= 2)

        pairs = [
            (seconds("survey", environment=released), seconds("survey")) for _ in range(rounds)
        ]
        ratio, cells = _compared(*zip(*pairs, strict=True))
        result = f"{cells[1]}; {ratio:.2f}x as fast"
        row("`reactor survey` with 20,010 pods", result, f"0.2.0: {cells[0]}", "1.8x", ratio >= 1.8)


def _compared(first, second):
    ratio = statistics.median(first) / statistics.median(second)
    return ratio, [spread(times, " s", 2) for times in (first, second)]
