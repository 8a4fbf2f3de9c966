import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

from benchmarks import (
    footprint,
    moves,
    overload,
    questions,
    shunning,
    speed,
    spot,
    spot_chart,
    takeover,
    webhook,
)
from benchmarks.arena import cpu_shares
from harness.chart import install_with_kafka
from reactor.lab import isolation
from reactor.lab.lab import open_lab
from reactor.lab.nodes import enclosure

parser = argparse.ArgumentParser(prog="make bench ARGS=")
parser.add_argument(
    "parts",
    nargs="*",
    help="latency burst backlog webhook overload replicas moves takeover memory largest survey "
    "commands karpenter nodes spot fallback shunning",
)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--moves", type=int, default=50, help="of each kind, on real nodes")
parser.add_argument("--chart", metavar="FILE", help="draw `moves` or `spot` into this SVG")
parser.add_argument(
    "--traces",
    metavar="FOLDER",
    action="append",
    help="for `spot` and `fallback`, once for each set; without it, waves are generated",
)
parser.add_argument(
    "--ready-in",
    type=int,
    choices=spot.LEADS,
    help="for `spot`, replay only a spare that needs so many seconds",
)
parser.add_argument("--credit", default="", help="the source of those traces, for the chart")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()
rounds = options.rounds


def replay_losses(_):
    leads = [options.ready_in] if options.ready_in else spot.LEADS
    results = {
        Path(folder or "generated").name: spot.spot(folder, options.seed, leads)
        for folder in options.traces or [None]
    }
    if options.chart and options.parts == ["spot"]:
        spot_chart.draw(options.chart, results, options.credit)


def replay_fallbacks(_):
    for folder in options.traces or [None]:
        spot.fallback(folder, options.seed)


on_the_lab = {
    "shunning": shunning.shunning,
    "latency": speed.latency,
    "backlog": speed.backlog,
    "moves": lambda *arguments: moves.moves(*arguments, options.chart),
    "takeover": takeover.takeover,
    "burst": speed.burst,
    "webhook": webhook.evictions,
    "overload": overload.overload,
    "replicas": speed.replicas,
}
alone = {
    "memory": footprint.memory,
    "largest": footprint.largest_cluster,
    "survey": questions.survey,
    "commands": lambda _: footprint.commands(),
    "karpenter": lambda rounds: subprocess.run(
        [*isolation.COMMAND, sys.executable, "-m", "benchmarks.karpenter", str(rounds)], check=True
    ),
    "nodes": lambda rounds: subprocess.run(
        [
            *enclosure.COMMAND,
            sys.executable,
            "-m",
            "benchmarks.requests",
            f"{options.moves}",
            f"{rounds}",
        ],
        check=True,
    ),
    "spot": replay_losses,
    "fallback": replay_fallbacks,
}
parts = options.parts or [*on_the_lab, *alone]
if unknown := set(parts) - {*on_the_lab, *alone}:
    parser.error(f"there is no part {', '.join(unknown)}")

os.environ["REACTOR_LAB_KAFKA"] = "apache"
cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t :")
print(f"{os.cpu_count()} cores of {cpu}, Python {platform.python_version()}, {rounds} rounds\n")
print("| Measure | reactor | Baseline | Target | |\n|---|---|---|---|---|", flush=True)
stolen = []


def measure(part, function, *arguments):
    shares = cpu_shares()
    function(*arguments, rounds)
    stolen.append(f"{part} {shares()['steal']:.1%}")


if on_the_lab.keys() & parts:
    with open_lab() as lab:
        release = install_with_kafka(lab)
        for part in filter(parts.__contains__, on_the_lab):
            measure(part, on_the_lab[part], lab, release)
for part in filter(parts.__contains__, alone):
    measure(part, alone[part])
print(f"\nTime that the host gave to other machines: {', '.join(stolen)}")
