"""One spot interruption, without reactor and with it."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from reactor.lab import manifests
from reactor.lab.api import Json
from reactor.lab.history import Story
from reactor.lab.lab import Lab, open_lab
from reactor.lab.processes import wait_for
from reactor.lab.programs import program, say
from reactor.lab.service import Service
from reactor.lab.webhook import Registration

TOPIC = "reactor-notices"
NAMESPACE = "shop"
STARTUP = 3.0
NOTICE = 12.0  # stands for the two minutes of a real warning
_DRAIN_AFTER = 1.5
_BAR = 40


@dataclass(frozen=True)
class Outcome:
    downtime: float
    at_two: float
    new_pods: int
    drain: str


def run_demo(keep: bool) -> int:
    say("Starting etcd, kube-apiserver, the controllers, the scheduler, Kafka and Jaeger ...")
    program("kubectl")  # now, and not in the middle of the timeline
    with open_lab() as lab:
        print(f"Lab: Kubernetes with simulated kubelets, {lab.kafka.description}, Jaeger.")
        print(f"A pod starts in {STARTUP:g} s. A node dies {NOTICE:g} s after its spot notice.")
        lab.kafka.create_topic(TOPIC)
        lab.api.create({"kind": "Namespace", "metadata": {"name": NAMESPACE}})
        lab.api.create(manifests.node("node-b"))
        kafka = f"--kafka-brokers={lab.kafka.address}"
        bridge = lab.reactor("bridge", kafka, environment=lab.jaeger.environment)

        print("\nWithout reactor")
        without = _interrupt(lab, "node-a", "search", bridge, None)
        lab.api.delete("Deployment", NAMESPACE, "search")

        print("\nWith reactor, and the one label reactor/enabled=true")
        webhook = Registration(lab, "reactor")
        webhook.register()
        service = lab.reactor("run", kafka, *webhook.flags(), environment=lab.jaeger.environment)
        webhook.wait()
        protected = _interrupt(lab, "node-c", "ranker", bridge, service)

        _print_outcomes(without, protected)
        trace = next((e["trace_id"] for e in service.entries() if e.get("reason") == "Moved"), "")
        if trace:
            _print_trace(lab, trace)
        if keep:
            _keep(lab, trace)
        return int(protected.downtime > 0 or not trace)


def _interrupt(lab: Lab, node: str, name: str, bridge: Service, service: Service | None) -> Outcome:
    story = _deploy(lab, node, name)
    for process in filter(None, (bridge, service)):
        process.wait_for_kafka()
    clock = _Timeline(story)
    if service:
        lab.api.create(manifests.node_event(node, "SpotInterrupted", "Spot interruption warning"))
        clock.note(f"notice     SpotInterrupted Event for {node} -> reactor bridge -> Kafka")
    else:
        lab.kafka.publish(TOPIC, manifests.spot_warning(node))
        clock.note(f"notice     EventBridge spot warning for {node} -> Kafka; nobody reads it")

    clock.follow(until=_DRAIN_AFTER)
    drain = lab.spawn(f"drain-{node}", lab.control_plane.command("kubectl", "drain", node))
    clock.note(f"drain      kubectl drain {node}")
    while drain.running and clock.elapsed < NOTICE:
        clock.follow(until=clock.elapsed + 0.05)
    finished = not drain.running and drain.wait() == 0
    verdict = f"done after {clock.elapsed - _DRAIN_AFTER:.1f} s" if finished else "hung"
    clock.note("drain      finished" if finished else "drain      has not finished")
    drain.kill()
    clock.note(f"node       {node} is gone")
    lab.kubelets.kill_node(node)
    while clock.elapsed < 3 * NOTICE and (story.nodes(), story.counts[-1]) != (["node-b"], 1):
        clock.follow(until=clock.elapsed + 0.05)
    clock.follow(until=clock.elapsed + 0.3)
    return Outcome(story.downtime(), story.seconds_at(2), story.new_pods, verdict)


def _deploy(lab: Lab, node: str, name: str) -> Story:
    lab.api.create(manifests.node(node))
    template = manifests.pod_template(name, prefers=node, startup=STARTUP)
    lab.api.create(manifests.workload("Deployment", NAMESPACE, name, template, manifests.OPT_IN))
    story = lab.history.of(NAMESPACE, name)
    wait_for(story.serving, f"{name} to start")
    return story


class _Timeline:
    """Prints changes as they happen, as the API server's watch shows them."""

    def __init__(self, story: Story) -> None:
        self._story, self._began = story, time.time()
        self._shown = set(self._changes())

    @property
    def elapsed(self) -> float:
        return time.time() - self._began

    def note(self, text: str, at: float | None = None) -> None:
        print(f"  {self.elapsed if at is None else at - self._began:5.2f} s  {text}", flush=True)

    def follow(self, until: float) -> None:
        while self.elapsed < until:
            time.sleep(0.02)
            for change in sorted(set(self._changes()) - self._shown):
                self._shown.add(change)
                self.note(change[1], change[0])

    def _changes(self) -> Iterator[tuple[float, str]]:
        for at, count in list(self._story.replicas):
            yield at, "spare      replicas 1 -> 2" if count > 1 else "hand-over  replicas 2 -> 1"
        for position, (at, count) in enumerate(ready := list(self._story.ready)):
            fell = position and ready[position - 1][1] > count
            words = {0: "DOWN       no ready pod", 2: "spare      ready; 2 ready pods"}
            one = (
                "back to 1  the old pod is gone; 1 ready pod" if fell else "up         1 ready pod"
            )
            yield at, words.get(count, one)


def _print_outcomes(without: Outcome, protected: Outcome) -> None:
    print(f"\n{'':24}{'without reactor':>18}{'with reactor':>20}")
    labels = ("downtime", "time at two replicas", "pods started", "kubectl drain")
    left, right = (
        (f"{o.downtime:.1f} s", f"{o.at_two:.1f} s", str(o.new_pods), o.drain)
        for o in (without, protected)
    )
    for label, first, second in zip(labels, left, right, strict=True):
        print(f"{label:24}{first:>18}{second:>20}")


def _print_trace(lab: Lab, trace: str) -> None:
    def whole() -> list[Json] | None:
        spans = lab.jaeger.spans(trace)
        return spans if {"surge", "hand-over"} <= {s["operationName"] for s in spans} else None

    spans = wait_for(whole, "the trace to reach Jaeger", 15)
    start = min(span["startTime"] for span in spans)
    length = max(span["startTime"] + span["duration"] for span in spans) - start
    print(f"\nTrace {trace}, from Jaeger's API")

    def branch(parent: str | None, depth: int) -> None:
        for span in spans:
            if next((ref["spanID"] for ref in span["references"]), None) == parent:
                offset = min(_BAR - 1, round((span["startTime"] - start) / length * _BAR))
                bar = " " * offset + "#" * max(1, round(span["duration"] / length * _BAR))
                name = "  " * depth + span["operationName"]
                took = f"{span['duration'] / 1000:.0f} ms"
                print(f"  {span['service']:16}{name:15}{took:>8}  |{bar[:_BAR]:{_BAR}}|")
                branch(span["spanID"], depth + 1)

    branch(None, 0)


def _keep(lab: Lab, trace: str) -> None:
    for node in ("node-d", "node-e"):
        lab.api.create(manifests.node(node))
    brokers = lab.kafka.address
    print(f"\nkubeconfig  {lab.control_plane.kubeconfig}\nbrokers     {brokers}")
    print(f"kubectl     {program('kubectl')}")
    print(f"Jaeger      {lab.jaeger.url}/trace/{trace}")
    print(f"Try         reactor notify node-b --cause interruption --kafka-brokers {brokers}")
    print("The lab stays up until Ctrl-C.", flush=True)
    with suppress(KeyboardInterrupt):
        lab.stopped.wait()
