"""The eviction webhook as a hold: whether it is in force, and the signal that a refusal leaves."""

from reactor.causes import moves_on_eviction
from reactor.model.objects import namespace_key
from reactor.store.facts import WebhookUnreachable
from reactor.workload.snapshot import Snapshot


def is_in_force(snapshot: Snapshot) -> bool:
    if not snapshot.settings.has_webhook or not moves_on_eviction(snapshot.policy):
        return False
    namespace = snapshot.workload.key.namespace
    is_excluded = namespace in snapshot.settings.webhook_excludes
    return (
        not is_excluded and snapshot.view.fact(WebhookUnreachable, namespace_key(namespace)) is None
    )
