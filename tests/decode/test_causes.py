"""The cause and the deadline that an Event's reason and wording give."""

import pytest

from reactor.model.notices import Cause
from tests.decode.messages import EPOCH, WHEN, decode, event


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ('Cannot disrupt Node: PDB "shop/api" prevents pod evictions', Cause.BLOCKED),
        ('Cannot disrupt NodeClaim: pdb "shop/api" prevents pod evictions', Cause.BLOCKED),
        ('Pdb "shop/api" prevents pod evictions', Cause.BLOCKED),
        ("Pdb prevents pod evictions (PodDisruptionBudget=shop/api)", Cause.BLOCKED),
        (
            "(combined from similar events): "
            "Pdb prevents pod evictions (PodDisruptionBudget=[a/b])",
            Cause.BLOCKED,
        ),
        ("Cannot disrupt Node: Node in the process of deletion", Cause.DRAIN),
        ("Cannot disrupt Node: state node is marked for deletion", Cause.DRAIN),
        ("Node is deleting or marked for deletion", Cause.DRAIN),
        ("Cannot disrupt Node: Nominated for a pending pod", None),
        ('Pod has "karpenter.sh/do-not-disrupt" annotation (Pod=shop/pdb)', None),
        ("Eviction does not support multiple PDBs (PodDisruptionBudget(s)=[a/b a/c])", None),
        ("No allowed disruptions for disruption reason Drifted due to blocking budget", None),
        ("Node isn't initialized", None),
    ],
)
def test_disruption_blocked_means_what_its_wording_says(message, cause):
    assert [n.cause for n in decode(event("DisruptionBlocked", message)).notices] == [cause] * bool(
        cause
    )


@pytest.mark.parametrize(
    ("reason", "message", "cause", "seconds_left"),
    [
        ("SpotInterrupted", "", Cause.INTERRUPTION, 120),
        ("PreemptScheduled", "", Cause.INTERRUPTION, 30),
        (
            "SpotInterruption",
            "Instance will be interrupted at 2026-03-14T09:28:33Z \n",
            Cause.INTERRUPTION,
            100,
        ),
        (
            "SQSTermination",
            f"Spot Interruption notice for instance i-1 was sent at {WHEN}",
            Cause.INTERRUPTION,
            120,
        ),
        ("SQSTermination", "Rebalance recommendation event received.", Cause.REBALANCE, None),
        ("SQSTermination", "ASG Lifecycle Termination event received.", Cause.DRAIN, None),
        (
            "TerminationGracePeriodExpiring",
            "All pods will be deleted by 2026-03-14T10:26:53Z",
            Cause.DRAIN,
            3600,
        ),
        ("NodeFailedToDrain", "", Cause.DRAIN, None),
    ],
)
def test_deadlines_are_known(reason, message, cause, seconds_left):
    [notice] = decode(event(reason, message)).notices
    assert (notice.cause, notice.deadline) == (cause, seconds_left and EPOCH + seconds_left)
