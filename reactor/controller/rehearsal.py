"""Runs the engine without writing anything, so that a command can say what the service would do."""

import math

from reactor.controller.engine import DERIVED_TASKS, Engine
from reactor.model.objects import Key
from reactor.model.settings import Settings
from reactor.move.decision import Decision
from reactor.store.store import Store


def decide_everything(
    store: Store, settings: Settings, now: float, with_decisions: bool = True
) -> dict[Key, Decision]:
    """Return what would be decided now about each workload and each node.

    With or without decisions, the store afterwards knows which nodes are leaving.
    """
    woken: set[Key] = set()
    engine = Engine(store, settings, lambda task, *_: woken.add(task))
    engine.start(now)
    decisions = {}
    while woken and with_decisions:
        for task in sorted(woken, key=lambda one: (DERIVED_TASKS.get(one.kind, math.inf), one)):
            woken.discard(task)
            if decision := engine.run(task, now).decision:
                decisions[task] = decision
    engine.stop()
    return decisions
