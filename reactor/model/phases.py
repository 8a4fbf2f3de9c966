"""The phases that a workload goes through when it is moved."""

from enum import StrEnum


class Phase(StrEnum):
    """How far a workload's move has come. `move.classify` works it out; it is never stored."""

    RESTING = "Resting"  # no move runs, and none is about to
    QUEUED = "Queued"  # a pod has to move, and waits for its turn or for the leaving nodes' taints
    FINDING_PLACE = "FindingPlace"  # with no spare: a node is being got ready for the next pod
    STARTING = "Starting"  # the spare has been asked for, and is not available yet
    OVERLAPPING = "Overlapping"  # both pods run, for as long as the owner or the cause wants
    ISOLATING = "Isolating"  # the pod that is to go is out of its Services, and still answers
    HANDING_OVER = "HandingOver"  # the old pod is being removed
    VERIFYING = "Verifying"  # the count is back; reactor checks that the right pod has gone
    UNDOING = "Undoing"  # the move was given up, and reactor is taking its changes back
    STUCK = "Stuck"  # it can go neither on nor back without harm
