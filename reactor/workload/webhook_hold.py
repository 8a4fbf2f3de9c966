"""Says whether a workload can rely on the webhook to *hold* its pod: to refuse its eviction."""

from reactor.causes import moves_on_eviction, rules_for
from reactor.model.notices import Cause
from reactor.model.objects import namespace_key
from reactor.store.facts import WebhookUnreachable
from reactor.workload.snapshot import Snapshot


def is_in_force(snapshot: Snapshot) -> bool:
    """Say whether the webhook would be asked about this workload's evictions, and act on them.

    It must be installed, the workload must not have `reactor/on-eviction` off, and the namespace
    must be neither excluded nor one for which the API server fails to reach the webhook.
    """
    if not snapshot.settings.has_webhook or not moves_on_eviction(snapshot.policy):
        return False
    namespace = snapshot.workload.key.namespace
    is_excluded = namespace in snapshot.settings.webhook_excludes
    return (
        not is_excluded and snapshot.view.fact(WebhookUnreachable, namespace_key(namespace)) is None
    )


def may_be_drained_unseen(snapshot: Snapshot, cause: Cause) -> bool:
    """Say whether evictions may be following this cause without reactor hearing of them."""
    return not rules_for(cause).can_wait and not is_in_force(snapshot)
