"""The cause `request`: a person has run `reactor move`, which annotates the pod."""

from reactor.causes.rules import CauseRules


class Request(CauseRules):
    """The pod has to end on another node, although nothing is wrong with its own."""

    comes_by_notice = False
    pod_trigger_source = "reactor move"
    is_requested_by_person = True
    is_only_a_hint = True
