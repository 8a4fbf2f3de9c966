"""Services and NetworkPolicies, of which only what they select matters."""

from reactor.kinds.resource import Json, annotations_of, identity, selector_of
from reactor.model.names import HASH_LABEL
from reactor.model.objects import NetworkPolicy, Service
from reactor.model.placement import Selector

# The annotations with which a cloud's load balancer sends traffic straight to a Service's pods.
_TARGETS_PODS = ("cloud.google.com/neg", "alb.ingress.kubernetes.io/target-type")


def slim_service(raw: Json) -> Service:
    """Read a Service's selector, and whether a cloud's load balancer is in front of it."""
    spec, annotations = raw.get("spec") or {}, annotations_of(raw)
    labels = spec.get("selector") or {}
    has_cloud_load_balancer = spec.get("type") == "LoadBalancer" or any(
        map(annotations.get, _TARGETS_PODS)
    )
    return Service(
        **identity("Service", raw),
        selector=Selector(tuple(sorted(labels.items()))) if labels else None,
        has_cloud_load_balancer=has_cloud_load_balancer,
    )


def slim_network_policy(raw: Json) -> NetworkPolicy:
    """Read those of a NetworkPolicy's pod selectors that use the label pod-template-hash."""
    spec = raw.get("spec") or {}
    peers = [
        peer
        for rules, side in (("ingress", "from"), ("egress", "to"))
        for rule in spec.get(rules) or ()
        for peer in rule.get(side) or ()
    ]
    found = [(part, selector_of(part.get("podSelector"))) for part in (spec, *peers)]
    on_hash = [(part, one) for part, one in found if one and one.mentions(HASH_LABEL)]
    return NetworkPolicy(
        **identity("NetworkPolicy", raw),
        selectors_on_hash=tuple(selector for _, selector in on_hash),
        selects_other_namespaces=any("namespaceSelector" in part for part, _ in on_hash),
    )
