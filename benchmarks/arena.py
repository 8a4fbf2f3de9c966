"""What the measurements share: contenders, workloads to move, and a clock that is not theirs."""

import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import orjson

from harness.world import World
from reactor.lab import manifests
from reactor.lab.api import path_of

FIXED_HOLD = 135
CLOSED = {"key": "example.com/closed", "effect": "NoSchedule"}  # a taint that is no cause
BASELINES = str(Path(__file__).with_name("baselines.py"))


def in_parallel(function, items, threads=8):
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def spread(values, unit="", digits=1):
    """The median, with the range."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f}{unit} ({low:,.{digits}f} to {high:,.{digits}f})"


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def row(measure, reactor, baseline="", target="", met=None):
    verdict = {True: "met", False: "**missed**", None: ""}[met]
    print(f"| {measure} | {reactor} | {baseline} | {target} | {verdict} |", flush=True)


class Arena(World):
    """Every contender runs under the chart's account, and so through its admission policies."""

    def __init__(self, lab, release, contender):
        super().__init__(lab, release)
        self.contender, self.targets = contender, {}
        self.home = self.node("home")

    def populate(self, nodes, each=1, labels=None, budget=True):
        """Workloads that start on their own node, and whose spare can only go home."""
        names = in_parallel(lambda n: self.node(f"n{len(self.targets) + n}"), range(nodes))
        if self.contender != "reactor":
            labels = {"enabled": None}

        def create(place):
            node, name = place
            item = self.manifest(name, node, startup=0.05, labels=labels)
            allowed = {"key": manifests.HOSTNAME, "operator": "In", "values": [node, self.home]}
            affinity = item["spec"]["template"]["spec"]["affinity"]["nodeAffinity"]
            terms = {"nodeSelectorTerms": [{"matchExpressions": [allowed]}]}
            affinity["requiredDuringSchedulingIgnoredDuringExecution"] = terms
            self.api.create(item)
            if budget:
                self.budget(name)

        for node in names:
            self.targets[node] = [f"{node.rpartition('-')[2]}-w{n}" for n in range(each)]
        places = [(node, name) for node in names for name in self.targets[node]]
        self.taint(self.home, CLOSED)
        in_parallel(create, places)
        self.until(lambda: all(self.story(name).serving() for _, name in places), seconds=300)
        self.taint(self.home)
        return names

    def enter(self, **options):
        if self.contender == "reactor":
            process = self.start_with_webhook("--max-fenced-share=100%", **options)
        else:
            kubeconfig = self.release.command()[0][-1].removeprefix("--kubeconfig=")
            hold = FIXED_HOLD if self.contender == "timer" else 0
            arguments = [kubeconfig, self.lab.kafka.address, self.topic, str(hold)]
            process = self.lab.spawn(self.namespace, [sys.executable, BASELINES, *arguments])
            self.services.append(process)
            process.wait_until(lambda: "reading" in process.output())
        wait_until_idle()
        return process

    def notice(self, node):
        paths = [path_of("Deployment", self.namespace, name) for name in self.targets[node]]
        return orjson.dumps(orjson.loads(manifests.spot_warning(node)) | {"targets": paths})

    def scaled_at(self):
        """When the API server finished each Deployment's first write, by its audit log."""
        times = {}
        for entry in self.audited():
            about = entry["objectRef"]
            is_ours = about["resource"] == "deployments" and about["namespace"] == self.namespace
            if is_ours and entry["responseStatus"]["code"] == 200:
                finished = datetime.fromisoformat(entry["stageTimestamp"]).timestamp()
                times.setdefault(about["name"], finished)
        return times


@contextmanager
def arena(lab, release, contender):
    world = Arena(lab, release, contender)
    try:
        yield world
    finally:
        world.close()


def cpu_shares():
    """Returns a function that says how the cores' time has been spent since this call."""
    uses = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")

    def ticks():
        counts = map(int, Path("/proc/stat").read_text().split()[1:9])
        return Counter(dict(zip(uses, counts, strict=True)))

    def shares():
        spent = ticks() - before
        return {use: spent[use] / max(1, spent.total()) for use in uses}

    before = ticks()
    return shares


def wait_until_idle():
    """Until the controllers have caught up with whatever came before."""
    for _ in range(120):
        shares = cpu_shares()
        time.sleep(0.5)
        spent = shares()
        if sum(spent[use] for use in ("idle", "iowait", "steal", "nice")) > 0.8:
            return
