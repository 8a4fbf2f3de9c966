"""Every way from one phase to another.

The simulation fails on a transition that is not listed, and the manual's diagram is made from this.
"""

from reactor.model.phases import Phase

# What leads to each. With no words it is a short cut: a phase was over before reactor had seen it.
TRANSITIONS: dict[Phase, dict[Phase, str]] = {
    Phase.RESTING: {
        Phase.QUEUED: "a signal, and a verdict that it moves",
        Phase.STUCK: "a record that cannot be read",
    },
    Phase.QUEUED: {
        Phase.RESTING: "the signal goes",
        Phase.STARTING: "a grant",
        Phase.FINDING_PLACE: "a grant, with recreate",
        Phase.OVERLAPPING: "",
        Phase.ISOLATING: "",
        Phase.HANDING_OVER: "",
        Phase.UNDOING: "",
    },
    Phase.FINDING_PLACE: {
        Phase.HANDING_OVER: "the place is ready, or none is coming",
        Phase.UNDOING: "a timeout or a call-off",
        Phase.STUCK: "",
        Phase.RESTING: "",
    },
    Phase.STARTING: {
        Phase.OVERLAPPING: "the spare can take over",
        Phase.ISOLATING: "",
        Phase.HANDING_OVER: "the same, with no timer",
        Phase.UNDOING: "a timeout, a call-off or another writer",
        Phase.STUCK: "",
        Phase.VERIFYING: "",
        Phase.RESTING: "",
    },
    Phase.OVERLAPPING: {
        Phase.STARTING: "the spare fails",
        Phase.ISOLATING: "the timer ends, or the offer is taken",
        Phase.HANDING_OVER: "the same, with no Service",
        Phase.UNDOING: "a call-off, or a declined offer",
        Phase.STUCK: "",
        Phase.RESTING: "",
    },
    Phase.ISOLATING: {
        Phase.HANDING_OVER: "the wait is over",
        Phase.STARTING: "the spare fails",
        Phase.UNDOING: "another writer, or a release",
        Phase.OVERLAPPING: "",
        Phase.VERIFYING: "",
        Phase.STUCK: "",
        Phase.RESTING: "",
    },
    Phase.HANDING_OVER: {
        Phase.ISOLATING: "a StatefulSet's spare is to go",
        Phase.VERIFYING: "the count is lowered",
        Phase.FINDING_PLACE: "the place is lost",
        Phase.RESTING: "the old pod has gone",
        Phase.STARTING: "the spare fails",
        Phase.UNDOING: "a timeout, a call-off or another writer",
        Phase.STUCK: "",
        Phase.QUEUED: "",
        Phase.OVERLAPPING: "",
    },
    Phase.VERIFYING: {Phase.RESTING: "Moved, or a back-off", Phase.QUEUED: "", Phase.UNDOING: ""},
    Phase.UNDOING: {
        Phase.RESTING: "all is as before",
        Phase.VERIFYING: "an autoscaler lowers the count",
        Phase.STUCK: "a needed pod would go",
        Phase.STARTING: "the signal comes back",
        Phase.FINDING_PLACE: "",
        Phase.OVERLAPPING: "",
        Phase.ISOLATING: "",
        Phase.HANDING_OVER: "",
        Phase.QUEUED: "",
    },
    Phase.STUCK: {
        Phase.HANDING_OVER: "that is safe again",
        Phase.UNDOING: "that is safe again",
        Phase.STARTING: "",
        Phase.OVERLAPPING: "",
        Phase.ISOLATING: "",
        Phase.RESTING: "",
    },
}
