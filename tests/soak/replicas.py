"""reactor's two processes. They begin as the last release, and are upgraded in mid-run."""

from harness.collector import Collector
from harness.faults import RotatingToken
from harness.proxy import Proxy
from harness.releases import COMMITS, unpack

LAST_RELEASE = COMMITS["0.3.0"]
FLAGS = ("--watch-timeout=5s", "--backoff=5s")


class Replicas:
    def __init__(self, world):
        self._world = world
        self.proxy, self.collector = Proxy(world.lab), Collector()
        self.token = RotatingToken(world, self.proxy.url)
        self._flags = (*FLAGS, f"--kubeconfig={self.token.kubeconfig}")
        source = {"PYTHONPATH": str(unpack(LAST_RELEASE, world.lab.folder / LAST_RELEASE))}
        environment = self.collector.environment | source
        self.services = [world.launch(*self._flags, environment=environment) for _ in range(2)]
        world.until(lambda: self.leader().metric("reactor_kafka_connected"))
        new_series = 'reactor_reports_total{reason="SpareWouldDiffer"}'
        assert new_series not in self.leader().metrics(), "this is not the last release"

    def leader(self):
        leading = (service for service in self.services if service.metric("reactor_leader"))
        return next(leading, self.services[0])

    def upgrade(self):
        """As a rolling update does. Returns how many moves the last old leader left unfinished."""
        world, leader = self._world, self.leader()
        entries = (world.webhook, world.second_webhook)  # one for each replica, as in the chart
        old = sorted(self.services, key=lambda service: service is leader)
        self.services = []
        for service, entry in zip(old, entries, strict=True):
            flags = (*self._flags, *entry.flags())
            self.services.append(
                world.start_standby(*flags, environment=self.collector.environment)
            )
            if service is leader:
                world.until(lambda: leader.metric("reactor_active_surges") >= 3, "some moves")
            unfinished = service.metric("reactor_active_surges")
            service.stop()
        world.webhook.wait(world.namespace)
        return int(unfinished)

    def keep_one(self):
        """One process then leads throughout, so that its memory can be followed."""
        self.services.pop().stop()  # its port refuses, so the API server skips its entry
        self.services[0].wait_for_kafka()

    def revive(self):
        """As a kubelet would. Returns how many had exited."""
        exited = [service for service in self.services if not service.running]
        for service in exited:
            service.start()
        return len(exited)
