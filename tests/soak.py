"""Many moves under random faults: make soak ARGS="--moves 1000 --seed 1"."""

import argparse
import json
import random
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import urllib3
from confluent_kafka import Consumer

from harness.balancer import Balancer
from harness.chart import install_with_kafka
from harness.collector import Collector
from harness.faults import TAMPERINGS, WRITE_FAULTS, RotatingToken, end_watch_with_410, forbid
from harness.proxy import Proxy
from harness.world import KARPENTER_TAINT, World
from reactor.lab import manifests
from reactor.lab.api import ApiRefusalError
from reactor.lab.lab import open_lab
from reactor.lab.programs import LabError

WORKLOADS, NODES, LANES = 50, 12, 4
FLAGS = ("--watch-timeout=5s", "--backoff=5s")
KILLS_UNTIL = 0.4  # of the moves; after that one process leads throughout, so its memory shows


def patiently(call, *arguments):
    """The lab's own calls must ride out the API server's restarts too."""
    for _ in range(600):
        with suppress(urllib3.exceptions.HTTPError, ApiRefusalError):
            return call(*arguments)
        time.sleep(0.2)
    return call(*arguments)


class Soak:
    def __init__(self, lab, seed):
        self.lab, self.chance = lab, random.Random(seed)
        # If the disruption controller never sees an evicted pod stop, and one of the same name
        # follows, it keeps the budget closed for two minutes.
        lab.kubelets.shutdown = 1.0
        self.world = world = World(lab, install_with_kafka(lab))
        self.nodes = [world.node(f"n{n}") for n in range(NODES)]
        self.names = [f"w{n}" for n in range(WORKLOADS)]
        for number, name in enumerate(self.names):
            kind = "StatefulSet" if number % 10 == 0 else "Deployment"
            labels = {"scale-down-after": "1s"} if number % 3 == 0 else {}
            if kind == "Deployment" and number % 10 != 1:
                labels["method"] = ("scale", "detach", "restart", "detach")[number % 4]
            world.api.create(
                world.manifest(
                    name, kind=kind, startup=self.chance.uniform(0.2, 1.5), labels=labels
                )
            )
            if number % 2 or kind == "StatefulSet":  # the others have only the webhook
                world.budget(name)
            if number % 10 == 1:
                world.hpa(name)
        self.stories = {name: world.story(name) for name in self.names}
        world.until(lambda: all(story.serving() for story in self.stories.values()))
        self.proxy, self.collector = Proxy(lab), Collector()
        options = {"environment": self.collector.environment}
        self.token = RotatingToken(world, self.proxy.url)
        flags = (*FLAGS, f"--kubeconfig={self.token.kubeconfig}")
        balancer = Balancer(world)
        self.services = [balancer.add(*flags, **options) for _ in range(2)]
        self.leader().wait_for_kafka()
        world.webhook.wait(world.namespace)
        self.moves, self.retired, self.fired, self.sent = 0, 0, Counter(), []
        self.restarted_at, self.free_names = float("-inf"), []
        self.forced = []  # (workload, when its node was killed under it)
        self.let_through = []  # (workload, when a drainer evicted its pod)
        self.lock, self.over = threading.Lock(), False

    # Nodes come and go

    def residents(self, node):
        def is_on_node(story):
            return any(pod["spec"].get("nodeName") == node for pod in list(story.pods.values()))

        return [name for name, story in self.stories.items() if is_on_node(story)]

    def retire_nodes(self, moves):
        world = self.world
        while self.moves < moves and not self.over:
            with self.lock:
                self.retired += 1
                node, letter = self.nodes.pop(0), f"n{NODES + self.retired}"
                if self.free_names and self.chance.random() < 0.2:
                    letter = self.free_names.pop()
                    self.fired["node name reused"] += 1
                self.nodes.append(f"{world.namespace}-{letter}")
            patiently(lambda letter=letter: self.add_node(letter))
            leaving, how = self.residents(node), self.chance.choice("kkkctdd")
            if how == "k":
                self.sent.append(manifests.spot_warning(node))
                self.lab.kafka.producer.produce(world.topic, self.sent[-1])
            else:
                patiently(
                    *((world.cordon, node) if how in "cd" else (world.taint, node, KARPENTER_TAINT))
                )
            if how == "d":
                self.evict_as_a_drainer(node)
            if self.chance.random() < 0.03:
                self.fired["node dies early"] += 1
                time.sleep(self.chance.uniform(0, 0.5))
                self.forced += [(name, time.time()) for name in self.residents(node)]
            else:
                world.until(lambda node=node: not self.residents(node), f"{node} to empty", 300)
                self.moves += len(leaving)
            patiently(self.lab.kubelets.kill_node, node)
            self.free_names.append(node.rpartition("-")[2])

    def evict_as_a_drainer(self, node):
        """The webhook fails open by design, so only a pod that it really held has to stay up."""
        for name in self.residents(node):
            for pod in self.stories[name].serving():
                if pod["spec"]["nodeName"] != node:
                    continue
                began, exactly = time.time(), {"preconditions": {"uid": pod["metadata"]["uid"]}}
                status, words = patiently(partial(self.world.evict, pod, **exactly))
                if "reactor is moving" in words:
                    self.fired["eviction held by the webhook"] += 1
                elif status == 201:
                    self.fired["eviction let through"] += 1
                    self.let_through.append((name, began))

    def add_node(self, letter):
        try:
            self.world.node(letter)
        except ApiRefusalError as refusal:
            if refusal.status != 409:  # an earlier try landed
                raise

    # Faults. Each says whether it really fired.

    def leader(self):
        leading = (s for s in self.services if s.metric("reactor_leader"))
        return next(leading, self.services[0])

    def intercepting(self, seconds, fault):
        hits = []

        def intercept(request):
            hit = fault(request)
            hits.extend([request] * bool(hit))
            return hit

        self.proxy.intercept = intercept
        time.sleep(seconds)
        self.proxy.intercept = lambda request: False
        return bool(hits)

    def fail_writes(self, name):
        def fault(request):
            return (
                request.is_write and self.chance.random() < 0.5 and not WRITE_FAULTS[name](request)
            )

        return self.intercepting(2, fault)

    def break_watches(self, how):
        def fault(request):
            return request.is_watch and self.chance.random() < 0.5 and not how(request)

        return self.intercepting(5, fault)

    def crash_a_spare(self):
        crashed = []

        def fault(request):
            if request.is_write and request.resource == "pods" and not crashed:
                old = request.path.partition("?")[0].rpartition("/")[2]
                serving = self.stories.get(old.partition("-")[0])
                pods = serving.serving() if serving else []
                if len(pods) == 2 and request.command == "PATCH":
                    crashed.extend(pod for pod in pods if pod["metadata"]["name"] != old)
                    self.lab.kubelets.set_ready(crashed[0], False)
            return False

        self.intercepting(3, fault)
        with suppress(ApiRefusalError):
            for pod in crashed[:1]:
                self.lab.kubelets.set_ready(pod, True)
        return bool(crashed)

    def deny(self):
        series, leader = 'reactor_write_failures_total{kind="denied"}', self.leader()
        before = leader.metric(series)
        lift = forbid(self.world, "deployments", "object.spec.replicas == oldObject.spec.replicas")
        time.sleep(3)
        lift()
        return leader.metric(series) > before

    def tamper_with_a_record(self):
        """Damages one and, as a person would, mends it once reactor has reported it."""
        world, series = self.world, 'reactor_reports_total{reason="RecordDamaged"}'
        leader, tamper = self.leader(), self.chance.choice(list(TAMPERINGS.values()))
        before = leader.metric(series)

        def store(meta, text):
            marks = {"annotations": {"reactor/surge": text}}
            guard = {"resourceVersion": meta["resourceVersion"]}
            with suppress(ApiRefusalError):
                return world.patch("Deployment", meta["name"], {"metadata": guard | marks})

        def damage_one():
            for item in world.api.list("Deployment", world.namespace):
                meta = item["metadata"]
                if "reactor/surging" in meta["labels"]:
                    record = meta["annotations"]["reactor/surge"]
                    return store(meta, tamper(record)) and (meta["name"], record)
            return None

        try:
            name, record = world.until(damage_one, "a surge", 5)
        except LabError:
            return False
        time.sleep(2)
        world.until(lambda: store(world.get(name=name)["metadata"], record), "the mending")
        return leader.metric(series) > before

    def rotate_token(self):
        self.token.rotate()
        return True

    def signal_leader(self, number):
        leader = self.leader()
        leader.signal(number)
        if number == signal.SIGSTOP:
            time.sleep(17)
            leader.signal(signal.SIGCONT)
        else:
            leader.wait()
            leader.start()
        return True

    def restart_kafka(self):
        self.lab.kafka.process.kill()
        self.lab.kafka.process.start()
        self.lab.kafka.wait()
        return True

    def restart_api_server(self):
        # Any oftener, and Kubernetes' own controllers never come out of their back-off.
        if time.monotonic() - self.restarted_at < 240:
            return False
        self.restarted_at = time.monotonic()
        self.lab.control_plane.restart_api_server()
        return True

    def rebalance(self):
        settings = {"bootstrap.servers": self.lab.kafka.address, "group.id": self.world.topic}
        stranger = Consumer(settings | {"enable.auto.commit": False, "log_level": 0})
        stranger.subscribe([self.world.topic])
        stranger.consume(1000, 3)
        joined = bool(stranger.assignment())
        stranger.close()
        return joined

    def replay(self):
        for message in list(self.sent):
            self.lab.kafka.producer.produce(self.world.topic, message)
        return bool(self.sent)

    def faults(self, with_kills):
        common = {
            **{name: lambda name=name: self.fail_writes(name) for name in WRITE_FAULTS},
            "watch 410": lambda: self.break_watches(end_watch_with_410),
            "silent watch": lambda: self.break_watches(lambda request: None),  # no reply, ever
            "spare crashes": self.crash_a_spare,
            "admission denial": self.deny,
            "record tampered with": self.tamper_with_a_record,
            "token rotated": self.rotate_token,
            "rebalance": self.rebalance,
            "replay": self.replay,
            "Kafka restart": self.restart_kafka,
            "API server restart": self.restart_api_server,
        }
        numbers = (signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP) if with_kills else ()
        return common | {n.name: lambda n=n: self.signal_leader(n) for n in numbers}

    def run(self, moves):
        began, memory, deck = time.time(), [], []
        with ThreadPoolExecutor(LANES) as pool, ExitStack() as stack:
            stack.callback(setattr, self, "over", True)  # or an error would wait for the lanes
            lanes = [pool.submit(self.retire_nodes, moves) for _ in range(LANES)]
            while not all(lane.done() for lane in lanes):
                faults = self.faults(with_kills=self.moves < KILLS_UNTIL * moves)
                if "SIGKILL" not in faults:
                    if not memory:
                        self.services.pop().stop()  # its port refuses, so the balancer skips it
                        self.services[0].wait_for_kafka()
                    memory.append((self.moves, round(self.services[0].memory_mib(), 1)))
                deck = [n for n in deck if n in faults] or self.chance.sample(
                    list(faults), len(faults)
                )
                for service in self.services:
                    if not service.running:  # as a kubelet would
                        self.fired["exited by itself"] += 1
                        service.start()
                name = deck.pop()
                self.fired[name] += faults[name]()
                self.collector.spans.clear()
                print(
                    f"{time.time() - began:5.0f} s  {self.moves:5} moves  {name}", file=sys.stderr
                )
                time.sleep(self.chance.uniform(1, 3))
            for lane in lanes:
                lane.result()
        return self.verdict(time.time() - began, memory)

    def verdict(self, seconds, memory):
        world, stories = self.world, self.stories
        with suppress(Exception):
            world.until(lambda: not world.marks(), "the marks to go", 120)
        before = world.writes()
        time.sleep(10)
        gaps = [
            (name, at) for name, story in stories.items() for at, ready in story.ready if not ready
        ]
        unforced = [
            (n, at)
            for n, at in gaps
            if not any(m == n and -1 < at - t < 30 for m, t in self.forced)
        ]
        unheld = [
            (name, at)
            for name, at in unforced
            if any(one == name and -1 < at - when < 5 for one, when in self.let_through)
        ]
        quarter = max(1, len(memory) // 4)
        growth = max(m for _, m in memory[-quarter:]) - max(m for _, m in memory[: quarter + 1])
        failures = {
            "unforced gaps": [gap for gap in unforced if gap not in unheld],
            "left surged": [name for name, story in stories.items() if story.counts[-1] != 1],
            "above two replicas": [
                name for name, story in stories.items() if max(story.counts) > 2
            ],
            "marks left": world.marks(),
            "writes after the end": world.writes()[len(before) :],
            "tracebacks": sum(service.output().count("Traceback") for service in world.services),
            "memory grew by over 5 MiB": growth > 5,
        }
        summary = {
            "moves": self.moves,
            "seconds": round(seconds),
            "forced gaps": len(gaps) - len(unforced),
            "gaps after an eviction that was let through": len(unheld),
        }
        summary |= {
            "faults fired": self.fired,
            "leader's MiB at so many moves": memory[::quarter] + memory[-1:],
        }
        print(json.dumps(summary | failures, indent=1))
        return not any(failures.values())


def main():
    parser = argparse.ArgumentParser(prog="make soak ARGS=")
    parser.add_argument("--moves", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", metavar="FILE", help="keep reactor's logs here")
    options = parser.parse_args()
    with open_lab() as lab:
        soak = Soak(lab, options.seed)
        try:
            return 0 if soak.run(options.moves) else 1
        finally:
            if options.logs:
                with open(options.logs, "w") as file:
                    file.writelines(service.output() for service in soak.world.services)


if __name__ == "__main__":
    sys.exit(main())
