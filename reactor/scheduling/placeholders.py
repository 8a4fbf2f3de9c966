"""Finds the placeholder for a pod's replacement, and says whether one can be created."""

import math

from reactor.model.objects import Pod
from reactor.model.placeholders import PlaceholderWish, placeholder_name
from reactor.model.writes import CREATING_PLACEHOLDER
from reactor.store.facts import CLUSTER, MayNotCreatePlaceholders
from reactor.store.view import View

_SECONDS_FOR_A_TAKEOVER = 60


def placeholder_for(view: View, pod: str, pod_uid: str) -> Pod | None:
    """Return the placeholder that asks for room for the replacement of this pod, if any."""
    return view.placeholder(placeholder_name(pod, pod_uid))


def may_create_placeholders(view: View) -> bool:
    """Say whether reactor's account has the right, as every replica finds out for itself."""
    is_forbidden = view.fact(MayNotCreatePlaceholders, CLUSTER) is not None
    return bool(view.settings.placeholders.namespace) and not is_forbidden


def why_no_placeholder(view: View, pod: Pod) -> str:
    """Say why no placeholder can be created for this pod's replacement. Return "" if one can."""
    if not may_create_placeholders(view):
        return "reactor's account may not create placeholders"
    if pod.has_device_claims:
        return "a placeholder cannot ask for its devices"
    failure = view.write_failure_of(pod, CREATING_PLACEHOLDER)
    return failure.note.message if failure and failure.count else ""


def wish_for(pod: str, pod_uid: str, timeout: float, *markets_to_avoid: str) -> PlaceholderWish:
    """Return the wish for a placeholder in a move that may take `timeout`, and as long again."""
    lifetime = math.ceil(2 * timeout) + _SECONDS_FOR_A_TAKEOVER
    return PlaceholderWish(placeholder_name(pod, pod_uid), pod, lifetime, markets_to_avoid)
