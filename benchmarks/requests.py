"""Failed requests on real nodes. It runs in their enclosure, given the moves and the rounds."""

import math
import sys
from collections import Counter
from functools import partial
from itertools import count

from benchmarks.arena import row
from harness.crowd import SIZE, Crowd
from harness.nodes import rehearse_evictions, replica_nodes
from harness.traefik import Traefik
from reactor.lab.manifests import OPT_IN
from reactor.lab.nodes.cluster import open_cluster
from reactor.lab.nodes.shop import Server, Shop

_numbers = count()


def losses(cluster, moves, labels=None, server=None, kind="Deployment"):
    shop = Shop(cluster, f"shop-{next(_numbers)}", labels or {}, kind, server)
    failed = [len(shop.drain().requests.failures) for _ in range(moves)]
    shop.close()
    return failed


def between(failed):
    return f"{min(failed)} to {max(failed)}" if min(failed) < max(failed) else str(failed[0])


def measure(name, crowd, replace_all, moves, streams=False, has_target=True):
    rounds = [replace_all(crowd, streams) for _ in range(math.ceil(moves / SIZE))]
    crowd.close()
    failed = {path: sum(len(one.failures[path]) for one in rounds) for path in rounds[0].sent}
    sent = sum((one.sent for one in rounds), Counter())
    paths = "; ".join(f"{path}: {failed[path]} of {sent[path]}" for path in sent)
    seconds = between([round(one.seconds) for one in rounds])
    result = f"{paths}, in {len(rounds) * SIZE} moves; {seconds} s for all {SIZE}"
    is_met = not any(number for path, number in failed.items() if path != "kept")
    row(name, result, *("", "0, but for kept connections", is_met) if has_target else ())
    for one in rounds if has_target and not is_met else ():
        print(one.failures, file=sys.stderr)


def short_requests(open_crowd, moves, rounds):
    for name, kind, labels in (
        ("A Deployment, by `scale`", "Deployment", {}),
        ("A Deployment, by `detach`", "Deployment", {"reactor/method": "detach"}),
        ("A StatefulSet", "StatefulSet", {}),
    ):
        measure(name, open_crowd(OPT_IN | labels, kind), Crowd.drain, moves)
    for name, labels, replace_all in (
        ("With `reactor/isolate-for=0s`", OPT_IN | {"reactor/isolate-for": "0s"}, Crowd.drain),
        ("A rolling update", {}, Crowd.roll),
        ("A drain with no reactor", {}, Crowd.drain),
    ):
        measure(name, open_crowd(labels), replace_all, rounds * SIZE, has_target=False)


def streams(open_crowd, rounds):
    server, labels = Server(on_sigterm="exit"), OPT_IN | {"reactor/isolate-for": "25s"}
    crowd = open_crowd(labels, server=server)
    measure("Streams, with `reactor/isolate-for=25s`", crowd, Crowd.drain, rounds * SIZE, True)
    crowd = open_crowd({}, server=server)
    measure("Streams, in a rolling update", crowd, Crowd.roll, rounds * SIZE, True, False)


def a_long_sleep_alone(cluster, rounds):
    for name, kind, startup in (
        ("A preStop sleep of 8 s", "Deployment", 3),
        ("The same, with a start-up of 10 s", "Deployment", 10),
        ("The same, for a StatefulSet that starts in 3 s", "StatefulSet", 3),
    ):
        server = Server(startup, pre_stop_sleep=8)
        with_reactor = between(losses(cluster, rounds, OPT_IN, server, kind))
        row(name, with_reactor, f"no reactor: {between(losses(cluster, rounds, {}, server, kind))}")


def a_dead_replica(cluster):
    _, standby, third = replica_nodes(cluster)
    shop = Shop(cluster, "bystander", {}, on=third)
    with cluster.cut_off(standby):
        slowest = max(rehearse_evictions(cluster, *shop.story.serving())[1] for _ in range(3))
    shop.close()
    target = "the webhook's timeout of 3 s"
    row("The slowest of 30 other evictions, with a dead replica", f"{slowest:.2f} s", "", target)


if __name__ == "__main__":
    with open_cluster() as real_nodes:
        real_nodes.install_chart()
        moves, rounds = map(int, sys.argv[1:])
        crowds = partial(Crowd, real_nodes, Traefik(real_nodes))
        short_requests(crowds, moves, rounds)
        streams(crowds, rounds)
        a_long_sleep_alone(real_nodes, rounds)
        a_dead_replica(real_nodes)
