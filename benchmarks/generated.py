"""Objects of a realistic size, and the largest supported cluster fed to the caches from them.

As a process: python -m benchmarks.generated NODES prints its peak memory and the cost of a notice.
"""

import asyncio
import gc
import json
import statistics
import sys
import time
import uuid
from pathlib import Path

import orjson

PODS_PER_NODE, PODS_PER_APP, SINGLETONS_PER_NODE = 30, 10, 2


def uid(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def owned_by(kind, name):
    return [
        {
            "apiVersion": "apps/v1",
            "kind": kind,
            "name": name,
            "uid": uid(kind + name),
            "controller": True,
        }
    ]


def pod(name, app, node, namespace):
    def container(role):
        return {
            "name": role,
            "image": f"example.com/team/{app}-{role}:1.24.3",
            "env": [{"name": f"SETTING_{n}", "value": f"{app}-value-{n}"} for n in range(14)],
            "resources": {
                "requests": {"cpu": "100m", "memory": "128Mi"},
                "limits": {"memory": "256Mi"},
            },
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
        }

    labels = {"app": app, "pod-template-hash": "7b9c6d5f4", "team": "shop", "version": "1.24.3"}
    return {
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": labels,
            "ownerReferences": owned_by("ReplicaSet", app),
        },
        "spec": {"nodeName": node, "containers": [container("app"), container("proxy")]},
        "status": {
            "conditions": [
                {"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:05Z"}
            ]
        },
    }


def apps(nodes):
    """Each app with its replicas' nodes: per node, two singletons and 28 other pods."""
    for node in range(nodes):
        yield from ((f"single-{node}-{n}", [node]) for n in range(SINGLETONS_PER_NODE))
    shared = nodes * (PODS_PER_NODE - SINGLETONS_PER_NODE)
    for first in range(0, shared, PODS_PER_APP):
        yield f"app-{first}", [n % nodes for n in range(first, min(shared, first + PODS_PER_APP))]


def objects(kind, nodes, namespaces=50, prefix=""):
    """With a prefix to all names, they can be added to an earlier call's."""
    from reactor.lab import manifests

    if kind == "Node":
        yield from (manifests.node(f"{prefix}node-{n}") for n in range(nodes))
        return
    for number, (name, places) in enumerate(apps(nodes)):
        app, namespace = prefix + name, f"{prefix}team-{number % namespaces}"
        if kind == "Pod":
            yield from (
                pod(f"{app}-7b9c6d5f4-{i}", app, f"{prefix}node-{n}", namespace)
                for i, n in enumerate(places)
            )
        elif kind == "PodDisruptionBudget":
            yield manifests.budget(namespace, app)
        else:
            labels = manifests.OPT_IN if len(places) == 1 and kind == "Deployment" else {}
            item = manifests.workload(kind, namespace, app, manifests.pod_template(app), labels)
            item["spec"]["replicas"] = len(places)
            if kind == "ReplicaSet":
                item["metadata"]["ownerReferences"] = owned_by("Deployment", app)
            yield item


KINDS = ("Node", "Deployment", "ReplicaSet", "PodDisruptionBudget", "Pod")


async def pages(kind, nodes):
    from reactor.kinds.registry import BY_KIND
    from reactor.kube.client import parse_page

    def as_listed(items):
        return parse_page(orjson.dumps({"metadata": {}, "items": items}), BY_KIND[kind])

    page = []
    for item in objects(kind, nodes):
        meta = item["metadata"]
        meta |= {
            "uid": uid(kind + meta["name"]),
            "resourceVersion": "48212001",
            "creationTimestamp": "2026-01-01T00:00:00Z",
        }
        page.append(item)
        if len(page) == 250:
            yield as_listed(page)
            page = []
    yield as_listed(page)


def main(nodes):
    import reactor.app  # noqa: F401  (its libraries are part of the memory)
    from reactor.controller.engine import Engine
    from reactor.controller.intake import Intake
    from reactor.decode import Decoder
    from reactor.eviction.rulings import rule_on
    from reactor.kinds.registry import BY_KIND
    from reactor.kube.background import BackgroundWork
    from reactor.kube.caches import KindCache
    from reactor.lab import manifests
    from reactor.model.objects import node_key
    from reactor.model.settings import Settings
    from reactor.store.facts import MoveRequest
    from reactor.store.store import Store
    from reactor.telemetry import logs

    logs.configure("error", "json")
    store, woken = Store(), {}
    for kind in KINDS:
        asyncio.run(KindCache(BY_KIND[kind], store).replace(pages(kind, nodes)))
    gc.freeze()

    def wake(step, priority, delay):
        if delay < 0.1:  # the check that each spare would still fit comes later, in the background
            woken.setdefault(step)

    engine = Engine(store, Settings(max_fenced_share=1), wake)

    def run_what_was_woken():
        while woken:
            for step in list(woken):
                del woken[step]
                engine.run(step, time.time())

    began = time.perf_counter()
    engine.start(time.time())
    run_what_was_woken()
    survey = time.perf_counter() - began

    pods, rulings = list(store.table("Pod").values()), []
    for pod in pods[:: len(pods) // 1000]:
        began = time.perf_counter()
        rule_on(engine.view(time.time()), pod, names_uid=True)
        rulings.append(time.perf_counter() - began)

    intake, costs = Intake(engine, Decoder(), BackgroundWork(), lease=None), []
    for node in range(40):
        event = manifests.node_event(f"node-{node}", "SpotInterrupted")
        began = time.perf_counter()
        intake.take_event(event)
        run_what_was_woken()
        costs.append(time.perf_counter() - began)
        assert len(store.table(MoveRequest)) == SINGLETONS_PER_NODE
        store.remove(node_key(f"node-{node}"))  # nothing is written, so its moves would never end
        run_what_was_woken()
    # Not getrusage, whose peak includes that of the process that started this one.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    print(
        json.dumps(
            {
                "pods": len(store.table("Pod")),
                "mib": peak,
                "ms": statistics.median(costs) * 1000,
                "survey": survey,
                "ruling": statistics.mean(rulings) * 1e6,
            }
        )
    )


if __name__ == "__main__":
    main(int(sys.argv[1]))
