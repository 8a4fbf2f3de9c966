"""Writes requests and selectors back as parts of a manifest."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product

from reactor.kinds.quantity import quantity_text
from reactor.kinds.resource import Json
from reactor.kinds.scheduling import REQUIRED
from reactor.model.placement import NODE_NAME, Selector


def resources_for(requests: Mapping[str, float]) -> Json:
    """Return a container's `resources` for these requests, which are in thousandths."""
    texts = {name: quantity_text(name, amount) for name, amount in sorted(requests.items())}
    # A device has to have a limit that equals its request.
    limits = {name: text for name, text in texts.items() if "/" in name or "hugepages" in name}
    return {"requests": texts} | ({"limits": limits} if limits else {})


def node_affinity_for(*groups: Sequence[Selector]) -> Json | None:
    """Return a required node affinity for the nodes that match one selector of each group.

    Only the selectors' expressions are written. Return None if every node would match.
    """
    combined = (
        reduce(Selector.combined_with, choice, Selector())
        for choice in product(*filter(None, groups))
    )
    terms = [_node_term(selector) for selector in combined]
    return {REQUIRED: {"nodeSelectorTerms": terms}} if all(terms) else None


def label_selector_for(selector: Selector) -> Json:
    parts = {"matchLabels": dict(selector.labels), "matchExpressions": _requirements(selector)}
    return {key: value for key, value in parts.items() if value}


def _node_term(selector: Selector) -> Json:
    term = {
        "matchExpressions": _requirements(selector),
        "matchFields": _requirements(selector, on_name=True),
    }
    return {key: value for key, value in term.items() if value}


def _requirements(selector: Selector, on_name: bool = False) -> list[Json]:
    """Return the selector's requirements on labels, or else those on a node's name."""
    return [
        {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
        for key, operator, values in selector.expressions
        if (key == NODE_NAME) == on_name
    ]
