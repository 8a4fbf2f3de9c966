"""What a pod's spec says about where it may run."""

import math
import sys
from collections.abc import Iterator
from functools import lru_cache

import orjson

from reactor.kinds.resource import Json, selector_of
from reactor.model.placement import (
    HOSTNAME,
    NODE_NAME,
    AffinityTerm,
    HostPort,
    Placement,
    Selector,
    Spread,
    Toleration,
)
from reactor.model.text import printable

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def placement_of(spec: Json, labels: dict[str, str], is_daemon: bool) -> Placement:
    """Return the pod's tolerations, node selectors and spread rules. Equal ones share memory."""
    # The node affinity of a DaemonSet's pod is left out. It names the pod's own node, so no two
    # such pods could share a `Placement`.
    terms = () if is_daemon else node_terms_of(spec)
    return _placement(
        orjson.dumps((spec.get("tolerations"), spec.get("nodeSelector"), terms)),
        tuple(_spreads(spec, labels)),
    )


@lru_cache(maxsize=1024)
def _placement(parts: bytes, spreads: tuple[Spread, ...]) -> Placement:
    tolerations, labels, terms = orjson.loads(parts)
    selectors = (selector_of(term | {"matchLabels": labels}) for term in terms or [{}])
    return Placement(
        tuple(
            Toleration(
                raw.get("key", ""),
                raw.get("effect", ""),
                raw.get("operator") or "Equal",
                raw.get("value", ""),
                raw.get("tolerationSeconds", math.inf),
            )
            for raw in tolerations or ()
        ),
        tuple(selector or Selector() for selector in selectors),
        spreads,
    )


def node_terms_of(spec: Json) -> list[Json]:
    """Return the terms of the pod's required node affinity."""
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    return (affinity.get(REQUIRED) or {}).get("nodeSelectorTerms") or []


def is_pinned(spec: Json) -> bool:
    """Say whether the pod's node selector or required node affinity names exactly one node."""
    if HOSTNAME in (spec.get("nodeSelector") or ()):
        return True
    hosts: set[str] = set()
    for term in node_terms_of(spec):
        named = [
            requirement["values"]
            for requirement in (*term.get("matchExpressions", ()), *term.get("matchFields", ()))
            if requirement["key"] in (HOSTNAME, NODE_NAME) and requirement["operator"] == "In"
        ]
        if not named:
            return False  # terms are alternatives, and this one allows any host
        hosts.update(min(named, key=len))
    return len(hosts) == 1


def constraints_of(spec: Json) -> Iterator[str]:
    """Yield the pod's required affinities and topology spread constraints, in words."""
    affinity = spec.get("affinity") or {}
    if node_terms_of(spec):
        yield "required node affinity"
    for field, name in (("podAffinity", "affinity"), ("podAntiAffinity", "anti-affinity")):
        for term in (affinity.get(field) or {}).get(REQUIRED) or ():
            yield sys.intern(f"required pod {name} by {printable(term['topologyKey'])}")
    for spread in spec.get("topologySpreadConstraints") or ():
        if spread.get("whenUnsatisfiable") == "DoNotSchedule":
            yield sys.intern(f"topology spread by {printable(spread['topologyKey'])}")


def _spreads(spec: Json, labels: dict[str, str]) -> Iterator[Spread]:
    """Yield the required spread constraints, and the anti-affinities that select the pod itself."""
    apart = ((spec.get("affinity") or {}).get("podAntiAffinity") or {}).get(REQUIRED) or ()
    for term in apart:
        selector = selector_of(term.get("labelSelector"))
        if selector and selector.matches(labels):
            yield Spread(term["topologyKey"])
    for rule in spec.get("topologySpreadConstraints") or ():
        selector = selector_of(rule.get("labelSelector"))
        if selector and rule.get("whenUnsatisfiable") == "DoNotSchedule":
            same = ((key, labels[key]) for key in rule.get("matchLabelKeys") or () if key in labels)
            yield Spread(
                key=rule["topologyKey"],
                max_skew=rule["maxSkew"],
                min_domains=rule.get("minDomains", 1),
                heeds_taints=rule.get("nodeTaintsPolicy") == "Honor",
                selector=selector.combined_with(Selector(tuple(same))),
            )


def affinities_of(spec: Json) -> tuple[AffinityTerm, ...]:
    """Return the pod's required affinities and anti-affinities to other pods.

    A term with a namespaceSelector is left out.
    """
    affinity = spec.get("affinity")
    if not affinity:
        return ()
    sides = [
        (affinity.get(side) or {}).get(REQUIRED) for side in ("podAffinity", "podAntiAffinity")
    ]
    return _affinities(orjson.dumps(sides)) if any(sides) else ()


@lru_cache(maxsize=1024)
def _affinities(sides: bytes) -> tuple[AffinityTerm, ...]:
    return tuple(
        AffinityTerm(term["topologyKey"], selector, tuple(term.get("namespaces") or ()), repels)
        for repels, terms in zip((False, True), orjson.loads(sides), strict=True)
        for term in terms or ()
        if (selector := selector_of(term.get("labelSelector"))) and "namespaceSelector" not in term
    )


def host_ports_of(spec: Json) -> tuple[HostPort, ...]:
    """Return the host ports of the pod's containers and sidecars."""
    sidecars = (one for one in spec.get("initContainers") or () if "restartPolicy" in one)
    return tuple(
        HostPort(port["hostPort"], port.get("protocol", "TCP"), _address(port.get("hostIP", "")))
        for container in (*sidecars, *(spec.get("containers") or ()))
        for port in container.get("ports") or ()
        if port.get("hostPort")
    )


def _address(text: str) -> str:
    return "" if text == "0.0.0.0" else text
