"""Services, NetworkPolicies, and the objects that put a cloud's load balancer before a Service."""

from collections.abc import Iterable

from reactor.kinds.resource import Json, annotations_of, identity, selector_of
from reactor.model.networking import LoadBalancerRoute, NetworkPolicy, Service
from reactor.model.placement import Selector

# With the value "ip", AWS's load balancers send traffic straight to pods. With "instance" they send
# it to a node port, from which kube-proxy passes it on.
_ALB_TARGET_TYPE = "alb.ingress.kubernetes.io/target-type"
_NLB_TARGET_TYPE = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"
# GKE puts `cloud.google.com/neg: {"ingress":true}` on every Service, whether or not an Ingress uses
# it. Only the status, or a port that is exposed by name, shows a network endpoint group.
_GOOGLE_NEG, _GOOGLE_NEG_STATUS = "cloud.google.com/neg", "cloud.google.com/neg-status"
# The Ingress classes of Azure's Application Gateways, which always send traffic straight to pods.
_AZURE_CLASSES = ("azure/application-gateway", "azure-application-gateway", "azure-alb-external")


def slim_service(raw: Json) -> Service:
    """Read a Service's selector and ports, and whether a cloud's load balancer is before it."""
    spec, annotations = raw.get("spec") or {}, annotations_of(raw)
    labels, ports = spec.get("selector") or {}, spec.get("ports") or ()
    target_types = (annotations.get(_ALB_TARGET_TYPE), annotations.get(_NLB_TARGET_TYPE))
    targets_pods = (
        "ip" in target_types
        or annotations.get("service.beta.kubernetes.io/aws-load-balancer-type") == "nlb-ip"
        or "network_endpoint_groups" in annotations.get(_GOOGLE_NEG_STATUS, "")
        or "exposed_ports" in annotations.get(_GOOGLE_NEG, "")
    )
    is_node_local = spec.get("externalTrafficPolicy") == "Local" and not targets_pods
    # Some clouds target pods with no annotation, so a LoadBalancer counts unless it says otherwise.
    uses_kube_proxy = "instance" in target_types and not is_node_local
    has_own_balancer = spec.get("type") == "LoadBalancer" and not uses_kube_proxy
    is_headless = spec.get("clusterIP") == "None"
    return Service(
        **identity("Service", raw),
        selector=Selector(tuple(sorted(labels.items()))) if labels else None,
        target_ports=tuple(port.get("targetPort") or port["port"] for port in ports),
        has_cloud_load_balancer=targets_pods or has_own_balancer,
        is_node_local=is_node_local,
        keeps_unready_pods=bool(spec.get("publishNotReadyAddresses")) and not is_headless,
    )


def slim_ingress(raw: Json) -> LoadBalancerRoute | None:
    """Read an Ingress. Return None unless a cloud's load balancer takes it straight to pods."""
    spec, annotations = raw.get("spec") or {}, annotations_of(raw)
    ingress_class = spec.get("ingressClassName") or annotations.get("kubernetes.io/ingress.class")
    if annotations.get(_ALB_TARGET_TYPE) != "ip" and ingress_class not in _AZURE_CLASSES:
        return None
    paths = (
        path
        for rule in spec.get("rules") or ()
        for path in (rule.get("http") or {}).get("paths", ())
    )
    backends = (spec.get("defaultBackend") or {}, *(path["backend"] for path in paths))
    services = {backend["service"]["name"] for backend in backends if "service" in backend}
    return LoadBalancerRoute(**identity("Ingress", raw), services=tuple(sorted(services)))


def slim_target_group_binding(kind: str, raw: Json) -> LoadBalancerRoute | None:
    """Read one of AWS's TargetGroupBindings. Return None if its targets are nodes.

    AWS's controllers make one for every Service behind an Ingress, a Gateway or a load balancer. So
    it also shows a target type that was set as a default, where reactor cannot see it.
    """
    spec = raw["spec"]
    if spec.get("targetType") == "instance":
        return None
    return LoadBalancerRoute(**identity(kind, raw), services=(spec["serviceRef"]["name"],))


def slim_network_policy(raw: Json) -> NetworkPolicy:
    """Read the pod selectors of a NetworkPolicy and of its peers, unless they match every pod."""
    spec = raw.get("spec") or {}
    peers = [
        peer
        for rules, side in (("ingress", "from"), ("egress", "to"))
        for rule in spec.get(rules) or ()
        for peer in rule.get(side) or ()
    ]

    def selectors_in(parts: Iterable[Json]) -> tuple[Selector, ...]:
        return tuple(filter(None, (selector_of(part.get("podSelector") or None) for part in parts)))

    return NetworkPolicy(
        **identity("NetworkPolicy", raw),
        selectors=selectors_in(one for one in (spec, *peers) if "namespaceSelector" not in one),
        selectors_across_namespaces=selectors_in(
            one for one in peers if "namespaceSelector" in one
        ),
    )
