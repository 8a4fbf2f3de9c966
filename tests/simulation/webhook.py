"""The webhook on the modelled cluster: the rules, with the reads and writes that the gate makes."""

from reactor.eviction.rulings import Answer, rule_on
from reactor.kube import leader_state
from reactor.model.notices import Cause
from reactor.model.objects import Object
from reactor.store.facts import AllowedEviction, RefusedEviction
from reactor.store.store import Store
from reactor.store.view import View


class Standby:
    """A process that only answers. Each of its watches is as late as a test makes it."""

    def __init__(self, simulation):
        self._simulation, self.cache = simulation, Store()
        self.catch_up()

    def catch_up(self, late=()):
        truth = self._simulation.truth.all(Object)
        for item in View(self.cache, None, 0).all(Object):
            if item.key.kind not in late and self._simulation.store.get(item.key) is None:
                self.cache.remove(item.key)
        for item in truth:
            if item.key.kind not in late:
                self.cache.put(item)
        leader_state.take_in(self.cache, leader_state.read(self._simulation.lease, self.cache))

    def refresh(self, item):
        if current := self._simulation.store.get(item.key):
            self.cache.put(current)
        else:
            self.cache.remove(item.key)


def ask_the_webhook(simulation, process, pod):
    cache, read = process.cache, set()
    cache.replace_all(AllowedEviction, simulation.ledger)
    while True:
        cached = cache.get(pod.key)
        seen = cached if cached and cached.uid == pod.uid else pod
        ruling = rule_on(View(cache, simulation.settings, simulation.now), seen, names_uid=True)
        unread = [item for item in ruling.relies_on if item.key not in read]
        if not unread:
            break
        for item in unread:
            read.add(item.key)
            process.refresh(item)
    if ruling.relies_on_pod:
        simulation.ledger.append(
            AllowedEviction(key=pod.key, pod_uid=pod.uid, until=simulation.now + 15)
        )
    if ruling.answer is Answer.HOLD and ruling.starts_move:
        if simulation.faults.get(pod.key):
            cache.put(RefusedEviction(key=pod.key, pod_uid=pod.uid, at=simulation.now))
        else:
            cache.remove(pod.key, RefusedEviction)
            current = simulation.store.get(pod.key)
            triggers = dict(current.move_triggers) | {Cause.EVICTION: simulation.now}
            simulation.put(current, move_triggers=tuple(triggers.items()))
            process.refresh(current)
    return ruling
