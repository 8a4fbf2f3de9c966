"""Who would move if a node were said to be leaving."""

from reactor.kinds.resource import Json
from reactor.leaving.accept import Acceptor
from reactor.model.notices import DRILL, Cause, Notice, Subject
from reactor.model.objects import Key
from reactor.operations.look import Look
from reactor.operations.status import describe_workload
from reactor.store.facts import NodeNotices


def rehearse(look: Look, name: str, cause: Cause) -> Json:
    view, node, inboxes = look.view, look.node(name), dict[Key, NodeNotices]()
    notice = Notice(cause, Subject("Node", node.name), DRILL, view.now)
    Acceptor(view, inboxes).accept(notice, view.now, "")
    look = look.with_notices(inboxes.values())
    workloads = [
        describe_workload(look, one) | {"wouldMove": look.decisions[one.key].request is not None}
        for one, _ in view.opted_in_on(name)
    ]
    return {**look.preamble, "node": name, "workloads": workloads}
