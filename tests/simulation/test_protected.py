"""If `check` says Protected, a drain causes no gap and finishes."""

from hypothesis import given, settings
from hypothesis import strategies as st

from reactor.model.reasons import Reason
from reactor.model.settings import Settings
from reactor.report.reporter import protection_status
from tests.simulation.simulation import Simulation
from tests.simulation.test_fleets import generated

AMOUNTS = st.sampled_from(
    [
        *({"min_available": amount} for amount in (0, 1, 1, 1, 2, 3, "50%", "80%", "100%")),
        *({"max_unavailable": amount} for amount in (0, 1, "50%")),
    ]
)
WORKLOADS = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["Deployment", "Deployment", "StatefulSet"]),
        "replicas": st.sampled_from([1, 1, 1, 2, 3]),
        "budget": st.none() | AMOUNTS,
        "apart": st.sampled_from([False, False, True]),
        "on": st.sampled_from("aab"),
        "labels": st.fixed_dictionaries(
            {
                "enabled": st.sampled_from(["true", "true", "true", "false"]),
                "method": st.sampled_from(["scale", "scale", "detach"]),
                "scale-down-after": st.sampled_from(["0", "7s"]),
                "up-to-replicas": st.just("3"),
            }
        ),
    }
)


@settings(generated, max_examples=4 * generated.max_examples)
@given(
    workloads=st.lists(WORKLOADS, min_size=1, max_size=2),
    shared=st.sampled_from([False, False, True]).flatmap(lambda on: AMOUNTS if on else st.none()),
    nodes=st.sampled_from(["a", "ab", "abc", "abcdef"]),
    has_webhook=st.booleans(),
)
def test_a_drain_takes_a_protected_workload_off_its_node_with_no_gap(
    workloads, shared, nodes, has_webhook
):
    simulation = Simulation(Settings(has_webhook=has_webhook))
    for name in nodes:
        simulation.add_node(name)
    keys = [simulation.add_workload(f"w{n}", **options) for n, options in enumerate(workloads)]
    if shared:
        simulation.add_budget("shared", {"team": "shop"}, **shared)
    simulation.start_pods()
    simulation.settle()
    protected = [
        key for key in keys if protection_status(simulation.decisions[key]) is Reason.PROTECTED
    ]

    simulation.cordon("a")
    for second in range(0, 240, 3):
        for pod in simulation.truth.pods_on("a"):  # all at once, and before reactor has acted
            simulation.evict_by_name(pod)
            assert all(map(simulation.serving, protected)), f"a gap after {second} s"
        simulation.settle()
        simulation.now += 3
        simulation.start_pods()
        if second > 30 and not simulation.truth.moving_workloads():
            break

    for key in protected:
        assert "a" not in simulation.nodes_of(key)
        assert simulation.workload(key).replicas == simulation.declared[key]


def test_a_spare_with_no_node_gets_its_warning_within_a_minute():
    simulation = Simulation()
    simulation.add_node("a")
    simulation.add_workload("api", on="a")
    simulation.start_pods()
    simulation.cordon("a")

    simulation.run_for(30, every=10)
    assert Reason.SPARE_UNSCHEDULABLE not in simulation.findings
    simulation.run_for(30, every=10)
    assert Reason.SPARE_UNSCHEDULABLE in simulation.findings
