"""Generated fleets, in which many nodes leave at once and some of the neighbours misbehave."""

import os
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from reactor.causes import rules_for
from reactor.model.karpenter import NodeClaim
from reactor.model.notices import Cause
from reactor.model.objects import Key, node_key
from reactor.model.reasons import Reason
from reactor.model.writes import Evict, StartMove
from tests.simulation.simulation import DENIES, FAILS, STRIPS, Simulation, fenced

POOLS = ("spot", "gpu")
NODES = {f"{pool}-{number}": pool for pool in POOLS for number in range(6)}
CAUSES = (Cause.INTERRUPTION, Cause.DRAIN, Cause.CORDON, Cause.DRIFT, Cause.REBALANCE)
MOST_FENCED_ON_NOTICES = len(NODES) // 2
NAMES = st.sampled_from(list(NODES))
FAULTS = st.sampled_from([FAILS, DENIES, STRIPS])

generated = settings(
    max_examples=int(os.environ.get("PROMISES_EXAMPLES", "50")),
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # shrinking a failure takes minutes
    suppress_health_check=list(HealthCheck),
)


@dataclass
class Fleet:
    homes: list  # the node of each workload
    leaving: dict  # a cause for each of these nodes
    prefers_the_worst: bool
    heeds_costs: bool
    broken_nodes: dict
    broken_pod: str | None  # what happens to writes to the first workload's pod

    def build(self):
        simulation = Simulation()
        for name, pool in NODES.items():
            simulation.add_node(name, pool)
        keys = [
            simulation.add_workload(
                f"w{number}", labels={"on-rebalance": "true"}, pool=NODES[home], on=home
            )
            for number, home in enumerate(self.homes)
        ]
        simulation.start_pods()
        simulation.settle()
        simulation.now += 10
        simulation.heeds_costs = self.heeds_costs
        simulation.preferred = set(self.leaving) if self.prefers_the_worst else set()
        simulation.faults = {node_key(name): fault for name, fault in self.broken_nodes.items()}
        if self.broken_pod:
            simulation.faults[simulation.pods(keys[0])[0].key] = self.broken_pod
        for name, cause in self.leaving.items():
            if cause is Cause.CORDON:
                simulation.cordon(name)
            elif cause is Cause.DRIFT:
                simulation.new(NodeClaim, Key("NodeClaim", "", name), node=name, drifted_since=0.0)
            else:
                simulation.notify(name, cause)
        return simulation, dict(zip(keys, self.homes, strict=True))

    def notices(self):
        return [
            name for name, one in self.leaving.items() if one not in (Cause.CORDON, Cause.DRIFT)
        ]


def fleets(most_leaving, **fixed):
    parts = {
        "homes": st.lists(NAMES, min_size=1, max_size=6),
        "leaving": st.dictionaries(NAMES, st.sampled_from(CAUSES), max_size=most_leaving),
        "prefers_the_worst": st.booleans(),
        "heeds_costs": st.booleans(),
        "broken_nodes": st.dictionaries(NAMES, FAULTS, max_size=1),
        "broken_pod": st.none() | FAULTS,
    }
    return st.builds(Fleet, **parts | {name: st.just(value) for name, value in fixed.items()})


SPARES_OF_A_DRIFT_LAND_ON_A_DRAIN = Fleet(
    homes=["spot-0"],
    leaving={"spot-0": Cause.DRIFT, "spot-1": Cause.DRAIN},
    prefers_the_worst=True,
    heeds_costs=True,
    broken_nodes={"spot-1": STRIPS},
    broken_pod=None,
)
STRANDED_AGAIN_AFTER_NOT_MOVED = Fleet(
    homes=["gpu-3", "spot-5", "spot-2"],
    leaving={
        **dict.fromkeys(("spot-1", "gpu-4"), Cause.CORDON),
        **dict.fromkeys(("gpu-2", "spot-0", "spot-2", "gpu-3"), Cause.DRAIN),
        **dict.fromkeys(("spot-5", "gpu-0"), Cause.REBALANCE),
        "gpu-1": Cause.INTERRUPTION,
    },
    prefers_the_worst=True,
    heeds_costs=False,
    broken_nodes={},
    broken_pod=FAILS,
)


@generated
@given(fleets(most_leaving=12))
@example(SPARES_OF_A_DRIFT_LAND_ON_A_DRAIN)
@example(STRANDED_AGAIN_AFTER_NOT_MOVED)
def test_no_signal_costs_more_than_three_pods_or_unbounded_writes_and_deadlines_start(fleet):
    simulation, homes = fleet.build()
    first_pods = {key: simulation.pods(key)[0].uid for key in homes}

    def check_the_cap():
        simulation.start_pods()
        assert len(set(fenced(simulation)) & set(fleet.notices())) <= MOST_FENCED_ON_NOTICES

    simulation.run_for(100, every=4, each_time=check_the_cap)

    starts = [write for write in simulation.writes if isinstance(write, StartMove)]
    evicted = {write.target.uid for write in simulation.writes if isinstance(write, Evict)}
    moved = False
    for key, home in homes.items():
        left = {write.record.node for write in starts if write.target.key == key}
        # Where the deletion cost has failed, the old pod's eviction ends the move with one more.
        assert simulation.born[key] <= 3 * len(left) + (first_pods[key] in evicted)
        assert simulation.born[key] > 0 or fleet.leaving.get(home) is not Cause.INTERRUPTION
        assert simulation.born[key] == 0 or home in fleet.leaving
        has_gone = first_pods[key] not in {pod.uid for pod in simulation.pods(key)}
        moved |= has_gone and {*left, *simulation.nodes_of(key)} != {home}
    assert len(simulation.writes) <= 20 * (len(homes) + len(fleet.leaving))
    assert moved or Reason.MOVED not in simulation.outcomes()


@generated
@given(fleets(most_leaving=5, heeds_costs=True, broken_nodes={}, broken_pod=None))
def test_with_room_and_good_neighbours_every_workload_ends_on_a_node_that_stays(fleet):
    simulation, homes = fleet.build()

    simulation.run_for(100, every=4, each_time=simulation.start_pods)

    all_pressing = all(not rules_for(cause).can_wait for cause in fleet.leaving.values())
    for key, home in homes.items():
        [node] = simulation.nodes_of(key)
        if all_pressing or len(fleet.notices()) <= 3:
            assert node not in fleet.leaving
        if all_pressing:
            assert simulation.born[key] == (home in fleet.leaving)
    assert fenced(simulation) == []


@generated
@given(fleets(most_leaving=5))
def test_whatever_misbehaves_every_pod_leaves_a_cordoned_node_in_the_end(fleet):
    simulation, homes = fleet.build()

    simulation.run_for(40, every=4, each_time=simulation.start_pods)
    if fleet.broken_pod != STRIPS:  # a pod that takes no write cannot be evicted either
        simulation.faults = {
            key: one for key, one in simulation.faults.items() if key.kind != "Pod"
        }
    simulation.run_for(2400, every=120, each_time=simulation.start_pods)

    for key in homes:
        assert Cause.CORDON not in [fleet.leaving.get(node) for node in simulation.nodes_of(key)]
        assert simulation.workload(key).replicas == 1
