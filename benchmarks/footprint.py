"""Memory, rest and start-up."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import orjson

from benchmarks import generated
from benchmarks.arena import in_parallel, row, spread
from harness.chart import SAMPLES
from harness.collector import Collector
from reactor.lab.lab import open_lab

REST = 60


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def add(lab, nodes, namespaces, prefix=""):
    """Add this many nodes, with their pods and all that belongs to them."""
    uids = {}

    def create(item):
        for owner in item["metadata"].get("ownerReferences", ()):
            owner["uid"] = uids[owner["kind"], owner["name"]]
        uids[item["kind"], item["metadata"]["name"]] = lab.api.create(item)["metadata"]["uid"]

    for number in range(namespaces):
        lab.api.create({"kind": "Namespace", "metadata": {"name": f"{prefix}team-{number}"}})
    for kind in generated.KINDS:
        in_parallel(create, generated.objects(kind, nodes, namespaces, prefix))


def memory(rounds):
    collector = Collector()
    with open_lab(controllers=False) as lab:
        lab.kafka.create_topic("reactor-notices")
        for nodes, added, most in ((67, 67, 130), (667, 600, 170)):
            add(lab, added, 1, f"of-{nodes}-")
            peaks, service = [], None
            for _ in range(rounds):
                if service:
                    service.stop()
                service = lab.reactor(
                    "run", f"--kafka-brokers={lab.kafka.address}", environment=collector.environment
                )
                service.wait_for_kafka()
                time.sleep(3)
                peaks.append(service.peak_memory_mib())
            measure = f"Peak memory with {nodes * generated.PODS_PER_NODE:,} pods on the API server"
            row(measure, spread(peaks, " MiB", 0), "", f"{most} MiB", max(peaks) < most)
            if nodes == 67:
                at_rest(lab, service)
            service.stop()
        bridge = lab.reactor(
            "bridge", f"--kafka-brokers={lab.kafka.address}", environment=collector.environment
        )
        bridge.wait_for_kafka()
        row("Peak memory of the bridge", f"{bridge.peak_memory_mib():.0f} MiB")


def at_rest(lab, service):
    time.sleep(12)
    audit = lab.control_plane.audit_log
    offset, before = audit.stat().st_size, cpu_seconds(service.pid)
    time.sleep(REST)
    share = (cpu_seconds(service.pid) - before) / REST * 100
    entries = map(orjson.loads, audit.read_bytes()[offset:].splitlines())
    others = sum(entry["objectRef"]["resource"] != "leases" for entry in entries)
    result = f"{share:.2f}% of a core; {others} writes but the Lease"
    row(f"At rest for {REST} s, 2,010 pods", result, "", "1%; none", share < 1 and not others)


def largest_cluster(rounds):
    def measure(nodes):
        command = [sys.executable, "-m", "benchmarks.generated", str(nodes)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    runs = [(measure(50), measure(5000)) for _ in range(rounds)]
    small, large = ([run[side] for run in runs] for side in (0, 1))
    peaks = [run["mib"] for run in large]
    row(
        f"Peak memory with 5,000 nodes and {large[0]['pods']:,} pods",
        spread(peaks, " MiB", 0),
        "",
        "400 MiB",
        max(peaks) < 400,
    )
    costs = [[run["ms"] for run in side] for side in (small, large)]
    row(
        "Deciding on one notice with 5,000 nodes",
        spread(costs[1], " ms", 2),
        f"with 50 nodes: {spread(costs[0], ' ms', 2)}",
        "does not grow",
        min(costs[1]) < 1.25 * min(costs[0]),
    )
    rulings = [[run["ruling"] for run in side] for side in (small, large)]
    row(
        f"The webhook's ruling with {large[0]['pods']:,} pods, mean",
        spread(rulings[1], " µs", 0),
        f"with {small[0]['pods']:,} pods: {spread(rulings[0], ' µs', 0)}",
        "does not grow",
        min(rulings[1]) < 1.25 * min(rulings[0]),
    )
    row(
        "A new leader's first pass over that cluster",
        spread([run["survey"] for run in large], " s"),
    )


def commands():
    program, samples = Path(sys.executable).with_name("reactor"), SAMPLES
    for label, arguments, most in (
        ("`reactor --help`", ["--help"], 0.3),
        ("`reactor decode`, JSON", ["decode", samples / "sns--spot-interruption.json"], 0.5),
        ("`reactor decode`, OTLP protobuf", ["decode", next(samples.glob("*.pb"))], 0.5),
    ):
        times = []
        for _ in range(11):
            began = time.perf_counter()
            subprocess.run([program, *arguments], capture_output=True, check=True)
            times.append(time.perf_counter() - began)
        row(label, spread(times[1:], " s", 2), "", f"{most} s", max(times[1:]) < most)
