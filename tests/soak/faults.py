"""What goes wrong during the soak. Each fault says whether it really fired."""

import signal
import time
from collections import Counter
from contextlib import suppress

from confluent_kafka import Consumer

from harness.faults import TAMPERINGS, WRITE_FAULTS, end_watch_with_410, forbid
from reactor.lab.api import ApiRefusalError
from reactor.lab.programs import LabError


class Faults:
    def __init__(self, churn, replicas, chance):
        self.churn, self.replicas, self.chance = churn, replicas, chance
        self.world, self.lab, self.proxy = churn.world, churn.world.lab, replicas.proxy
        self.fired, self.deck, self.restarted_at = Counter(), [], float("-inf")

    def deal(self, with_kills):
        """The next from a shuffled deck, so that each comes about as often."""
        faults = self.faults(with_kills)
        self.deck = [name for name in self.deck if name in faults]
        self.deck = self.deck or self.chance.sample(list(faults), len(faults))
        self.fired["exited by itself"] += self.replicas.revive()
        name = self.deck.pop()
        self.fired[name] += faults[name]()
        return name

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
                serving = self.churn.stories.get(old.partition("-")[0])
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
        series, leader = 'reactor_write_failures_total{kind="denied"}', self.replicas.leader()
        before = leader.metric(series)
        lift = forbid(self.world, "deployments", "object.spec.replicas == oldObject.spec.replicas")
        time.sleep(3)
        lift()
        return leader.metric(series) > before

    def tamper_with_a_record(self):
        """Damages one and, as a person would, mends it once reactor has reported it."""
        world, series = self.world, 'reactor_reports_total{reason="RecordDamaged"}'
        leader, tamper = self.replicas.leader(), self.chance.choice(list(TAMPERINGS.values()))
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
        self.replicas.token.rotate()
        return True

    def signal_leader(self, number):
        leader = self.replicas.leader()
        leader.signal(number)
        if number == signal.SIGSTOP:
            time.sleep(17)
            leader.signal(signal.SIGCONT)
        else:
            leader.wait()
            leader.start()
        # The next signal may hit the other replica, and nothing is held while neither answers.
        leader.wait_until(leader.is_ready)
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
        for message in list(self.churn.sent):
            self.lab.kafka.producer.produce(self.world.topic, message)
        return bool(self.churn.sent)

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
