"""Things that happen to one workload, told so that they can be played on two clusters."""

from hypothesis import strategies as st

from reactor.model.notices import Cause
from reactor.model.objects import Node
from reactor.model.settings import Settings
from reactor.model.writes import Detach, MarkNode
from tests.simulation.cluster import OWN_BUDGET
from tests.simulation.simulation import DENIES, FAILS, KINDS, Simulation
from tests.simulation.webhook import Standby

TIMEOUT = 100
SHAPES = {
    "plain": {},
    "scaled": {"labels": {"method": "scale"}},
    "detached": {"labels": {"method": "detach"}},
    "autoscaled": {"autoscaled": True},
    "stateful": {"kind": "StatefulSet"},
    "served": {"served": True},
    "served for long": {"served": True, "labels": {"isolate-for": "25s"}},
    "served and stateful": {"served": True, "kind": "StatefulSet"},
    "pair": {"replicas": 2, "apart": True, "labels": {"up-to-replicas": "2"}},
    "unmanaged pair": {"replicas": 2},
}
WITHOUT_SPARE = {"recreated": {"labels": {"method": "recreate"}}}
DENIALS = {
    "nothing": lambda write: False,
    "detach": lambda write: isinstance(getattr(write, "change", None), Detach),
    "taints": lambda write: isinstance(write, MarkNode) and bool(write.taints),
}
LATE = st.none() | st.frozensets(st.sampled_from(KINDS), max_size=3)  # None: the leader answers
EVENTS = st.one_of(
    st.tuples(st.just("drain"), LATE),
    st.tuples(st.just("evict"), LATE),
    st.tuples(st.just("wait"), st.sampled_from([1, 5, 40, 70, 700])),
    st.tuples(
        st.just("fail_writes"),
        st.sampled_from(["pod", "workload", None]),
        st.sampled_from([FAILS, DENIES]),
    ),
    st.tuples(st.just("deny"), st.sampled_from(list(DENIALS))),
    st.tuples(st.sampled_from(["broken_deploy", "scale_back", "lose_spares_node"])),
    st.tuples(st.just("act"), st.integers(1, 6)),
    st.tuples(st.just("repeat"), st.sampled_from(["cordon", "evict"])),
    st.tuples(
        st.sampled_from(
            ["cordon", "uncordon", "notice", "deploy", "revert", "start_pods", "restart"]
        )
    ),
)
HISTORIES = st.lists(EVENTS, min_size=3, max_size=14)


class Play:
    """One of the two clusters. `gaps` has the number of each event that evicted the last pod."""

    def __init__(self, shape, hold, nodes="abcd"):
        self.sim = sim = Simulation(Settings(backoff=60, has_webhook=hold == "webhook"))
        for name in nodes:
            sim.add_node(name)
        options = dict(
            (SHAPES | WITHOUT_SPARE)[shape], budget=OWN_BUDGET if hold == "budget" else None
        )
        options["labels"] = options.get("labels", {}) | {"timeout": str(TIMEOUT)}
        self.key = sim.add_workload("api", **options)
        sim.start_pods()
        sim.settle()
        sim.now += 1000
        self.standby, self.event = Standby(sim), 0
        self.gaps = {}  # by event: whether the closed list explains it
        self._first_refused, self._noticed = {}, {}

    def play(self, history):
        for self.event, (name, *arguments) in enumerate(history):
            getattr(self, name)(*arguments)
            self.sim.now += 0.1
        return self

    def home(self):
        pods = self.sim.serving(self.key) or self.sim.pods(self.key)
        return min(pods, key=lambda pod: pod.created).node or "a"

    def drain(self, late=None, node=None):
        node = node or self.home()
        self.sim.cordon(node)
        self._evict(self.sim.truth.pods_on(node), late)

    def evict(self, late=None):
        self._evict(self.sim.serving(self.key), late)

    def wait(self, seconds):
        self.sim.settle()
        self.standby.catch_up()
        self._pass_time(seconds)
        self.sim.settle()

    def _pass_time(self, seconds):
        """In one leap, but for the seconds in which a pod is isolated and its kubelet matters."""
        sim = self.sim
        while seconds > 1 and any(pod.isolation for pod in sim.pods(self.key)) and not sim.faults:
            sim.now, seconds = sim.now + 1, seconds - 1
            if int(sim.now) % 10 == 0:
                sim.sync_kubelets()
            sim.settle()
        sim.now += seconds

    def act(self, steps):
        """reactor gets only so far, and the autoscaler is quicker than its next step."""
        for _ in range(steps):
            self.sim.sync()
            self.sim.step()

    def repeat(self, what):
        for _ in range(3):
            getattr(self, what)()
            self.wait(1)
            self.uncordon() if what == "cordon" else self.start_pods()
            self.wait(15)
            self.start_pods()
            self.wait(1)

    def fail_writes(self, target, how):
        keys = {"pod": [pod.key for pod in self.sim.pods(self.key)], "workload": [self.key]}
        self.sim.faults = dict.fromkeys(keys.get(target, ()), how)

    def cordon(self):
        self.sim.cordon(self.home())

    def uncordon(self):
        for node in self.sim.truth.all(Node):
            self.sim.cordon(node.name, on=False)
        self.sim.run_controllers()

    def notice(self):
        self.sim.sync()
        self._noticed.setdefault(self.home(), self.sim.now)
        self.sim.notify(self.home(), Cause.INTERRUPTION)

    def deploy(self):
        if self.key.kind == "Deployment":
            self.sim.deploy(self.key)

    def broken_deploy(self):
        if self.key.kind == "Deployment":
            self.sim.deploy(self.key, is_broken=True)

    def deny(self, what):
        self.sim.denies = DENIALS[what]

    def lose_spares_node(self):
        starting = (pod.node for pod in self.sim.pods(self.key) if not pod.ready)
        for node in set(starting) - {"", self.home()}:
            self.sim.set_reachable(node, False)

    def scale_back(self):
        self.revert(by="kubectl")

    def revert(self, by="argocd"):
        sim, declared = self.sim, self.sim.declared[self.key]
        if sim.workload(self.key).replicas != declared and not sim.truth.autoscalers_of(self.key):
            sim.put(
                sim.workload(self.key),
                replicas=declared,
                replica_managers=(by,),
                managed_field_entries=(),
            )
            sim.run_controllers()

    def start_pods(self):
        self.sim.start_pods()

    def restart(self):
        self.sim.restart()

    def _evict(self, pods, late):
        """All at once: with a standby, no watch shows one eviction before the next arrives."""
        sim = self.sim
        if late is not None:
            self.standby.catch_up(late)
        for pod in pods:
            if not sim.evict_by_name(pod, None if late is None else self.standby):
                self._first_refused.setdefault(pod.uid, sim.now)
            elif pod.ready and not sim.serving(self.key):
                is_timed_out = sim.now >= self._first_refused.get(pod.uid, sim.now) + TIMEOUT
                is_out_of_time = (
                    sim.now >= self._noticed.get(pod.node, sim.now) + 120 - pod.termination_grace
                )
                self.gaps[self.event] = self.gaps.get(self.event, True) and (
                    is_timed_out or is_out_of_time
                )
        sim.run_controllers()
