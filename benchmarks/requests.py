"""Failed requests on real nodes. It runs in their enclosure, given the moves and the rounds."""

import sys
from itertools import count

from benchmarks.arena import row
from harness.nodes import rehearse_evictions, replica_nodes
from reactor.lab.manifests import OPT_IN
from reactor.lab.nodes.cluster import open_cluster
from reactor.lab.nodes.shop import Server, Shop

MOVES_FOR_THE_TARGET = 50
_numbers = count()


def losses(cluster, moves, labels=None, server=None, kind="Deployment", how=Shop.drain):
    shop = Shop(cluster, f"shop-{next(_numbers)}", labels or {}, kind, server)
    failed = [len(how(shop).requests.failures) for _ in range(moves)]
    shop.close()
    return failed


def between(failed):
    return f"{min(failed)} to {max(failed)}" if min(failed) < max(failed) else str(failed[0])


def at_the_defaults(cluster, moves, how, case=""):
    for name, kind, labels in (
        ("A Deployment, by `scale`", "Deployment", {}),
        ("A Deployment, by `detach`", "Deployment", {"reactor/method": "detach"}),
        ("A StatefulSet", "StatefulSet", {}),
    ):
        failed = losses(cluster, moves, OPT_IN | labels, kind=kind, how=how)
        result = f"{sum(failed)} in {moves} moves; {failed.count(0)} moves lost none"
        row(name + case, result, target=f"0 in {MOVES_FOR_THE_TARGET} moves", met=not any(failed))


def beside_the_alternatives(cluster, rounds):
    for name, server in (
        ("It stops gracefully", Server()),
        ("It exits at once", Server(on_sigterm="exit")),
        ("It exits at once after a preStop sleep of 2 s", Server(3, "exit", 2)),
    ):
        with_reactor = between(losses(cluster, rounds, OPT_IN, server))
        drained = between(losses(cluster, rounds, server=server))
        rolled = between(losses(cluster, rounds, server=server, how=Shop.roll))
        row(name, with_reactor, f"no reactor: {drained}; a rolling update: {rolled}")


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
        at_the_defaults(real_nodes, int(sys.argv[1]), Shop.drain_alone)
        beside_the_alternatives(real_nodes, int(sys.argv[2]))
        a_long_sleep_alone(real_nodes, int(sys.argv[2]))
        a_dead_replica(real_nodes)
        at_the_defaults(real_nodes, int(sys.argv[1]), Shop.drain, ", in a drain of all pods")
