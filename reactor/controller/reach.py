"""Keeps checking that the API server reaches the webhook, which a firewall can silently stop.

A *probe* is a dry-run eviction in one namespace, which the webhook recognises and answers. If that
answer does not come back, the fact `WebhookUnreachable` tells the rules not to count on the webhook
there.
"""

import asyncio
import itertools
import time

import structlog

from reactor.controller.engine import Engine
from reactor.kube.client import Client
from reactor.kube.probe import reaches_webhook
from reactor.model.objects import Namespace, Workload, namespace_key
from reactor.store.facts import WebhookUnreachable
from reactor.store.view import View
from reactor.telemetry import metrics

log = structlog.get_logger()

_PROBE_EVERY = 20.0
_PROBE_AGAIN = 2.0  # the seconds between probes after one has failed
# The probes that must fail in a row. A pod that has just started is not behind its Service yet.
_PATIENCE = 3
_LIST_EVERY = 3  # the rounds of probes after which the namespaces are listed again


def namespaces_to_probe(view: View) -> list[str]:
    """Return the namespaces that have an opted-in workload, or else any one that reactor serves.

    Each needs its own probe, since the webhook's namespaceSelector may leave some out. Those that
    are excluded on purpose are not probed.
    """
    found = {one.key.namespace for one in view.all(Workload) if view.policy_of(one).enabled}
    served = {one.name for one in view.all(Namespace) if view.settings.serves(one.name)}
    found, served = (names - view.settings.webhook_excludes for names in (found, served))
    return sorted(found) or sorted(served, key=lambda name: (name != "default", name))[:1]


class Prober:
    """Probes the namespaces in turn, and keeps the facts and metrics about the webhook current."""

    def __init__(self, client: Client, engine: Engine, own_namespace: str) -> None:
        self._client, self._engine, self._own_namespace = client, engine, own_namespace
        self._probed_at: dict[str, float] = {}

    async def run(self) -> None:
        """Probe until cancelled."""
        metrics.WEBHOOK_EXPECTED.set(1)
        try:
            for number in itertools.count():
                if number % _LIST_EVERY == 0:
                    self._list_namespaces()
                await self._probe_round()
                await asyncio.sleep(_PROBE_AGAIN if self._unreached() else _PROBE_EVERY)
        finally:
            metrics.WEBHOOK_EXPECTED.set(0)
            metrics.WEBHOOK_REACHED.set(0)

    def _list_namespaces(self) -> None:
        """Update which namespaces are probed, and forget the results for the others."""
        names = namespaces_to_probe(self._engine.view(time.time()))
        for gone in self._probed_at.keys() - names:
            self._engine.store.remove(namespace_key(gone), WebhookUnreachable)
        self._probed_at = {name: self._probed_at.get(name, 0.0) for name in names}

    async def _probe_round(self) -> None:
        """Probe the new namespaces, and the one that was probed longest ago.

        If that one's result has changed, others may have too. So the round goes on until one has
        not.
        """
        for name in sorted(self._probed_at, key=self._probed_at.__getitem__):
            is_new = not self._probed_at[name]
            if not await self._probe(name) and not is_new:
                break
        metrics.WEBHOOK_REACHED.set(not self._unreached())

    async def _probe(self, namespace: str) -> bool:
        """Probe one namespace, store the result, and say whether it has changed."""
        store, key = self._engine.store, namespace_key(namespace)
        was_reached = key not in store.table(WebhookUnreachable)
        is_in_doubt = was_reached and not self._unreached()
        for _ in range(_PATIENCE if is_in_doubt else 1):
            if reached := await reaches_webhook(self._client, namespace):
                break
            await asyncio.sleep(_PROBE_AGAIN if is_in_doubt else 0.0)
        self._probed_at[namespace] = time.monotonic()
        if reached is None or reached == was_reached:
            return False
        if reached:
            store.remove(key, WebhookUnreachable)
            log.info("the API server reaches the webhook", namespace=namespace)
        else:
            store.put(WebhookUnreachable(key=key))
            log.warning("the API server does not reach the webhook", namespace=namespace)
        return True

    def _unreached(self) -> set[str]:
        """Return the namespaces for which the webhook is not reached, other than reactor's own.

        The chart leaves reactor's own namespace out on purpose.
        """
        unreached = {key.name for key in self._engine.store.table(WebhookUnreachable)}
        return unreached - {self._own_namespace}
