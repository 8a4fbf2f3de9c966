"""Slim forms of the objects that send traffic to a pod, or restrict it."""

from dataclasses import dataclass

from reactor.model.names import HASH_LABEL
from reactor.model.objects import Object
from reactor.model.placement import Selector


@dataclass(frozen=True, slots=True, kw_only=True)
class Service(Object):
    """A Service. Its selector is None if it selects no pods."""

    selector: Selector | None = None
    target_ports: tuple[int | str, ...] = ()
    has_cloud_load_balancer: bool = False  # by its own type or annotations
    # A load balancer reaches it through the pod's own node alone: externalTrafficPolicy is Local.
    is_node_local: bool = False
    # It has publishNotReadyAddresses. A headless Service, which sets that for peers, is left out.
    keeps_unready_pods: bool = False

    @property
    def selectors_on_hash(self) -> tuple[Selector, ...]:
        """Its selector, if that uses pod-template-hash, a label that a detached pod loses."""
        return (self.selector,) if self.selector and self.selector.mentions(HASH_LABEL) else ()


@dataclass(frozen=True, slots=True, kw_only=True)
class LoadBalancerRoute(Object):
    """An Ingress or a TargetGroupBinding whose load balancer sends traffic straight to pods."""

    services: tuple[str, ...] = ()  # the names of the Services whose pods those are


@dataclass(frozen=True, slots=True, kw_only=True)
class NetworkPolicy(Object):
    """A NetworkPolicy, of which only the pod selectors are kept."""

    selectors: tuple[Selector, ...] = ()  # for the pods of its own namespace
    selectors_across_namespaces: tuple[Selector, ...] = ()  # of peers with a namespaceSelector

    def selectors_for(self, namespace: str) -> tuple[Selector, ...]:
        """Return the selectors that may apply to a pod of that namespace."""
        own = self.selectors if namespace == self.key.namespace else ()
        return (*own, *self.selectors_across_namespaces)
