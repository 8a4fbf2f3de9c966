"""What a workload's labels ask for."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from typing import Any

from reactor.model.durations import parse_duration, parse_positive_duration
from reactor.model.names import PREFIX
from reactor.model.notices import Cause
from reactor.model.placement import Pairs
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName
from reactor.model.text import printable, quoted

MOST_REPLICAS = 100  # a move's record lists the pods that are not spares, and it must stay small


class PauseScope(IntEnum):
    """What a pause stops. A higher one includes the lower ones."""

    NOTHING = 0
    OPTIONAL_MOVES = 1
    EVERYTHING = 2


@dataclass(frozen=True, slots=True)
class Policy:
    """How one workload wants to be moved. docs/labels.md describes the label behind each field."""

    enabled: bool = False
    enabled_on_workload: bool = False  # by its own label or its pod template's, and not inherited
    scale_down_after: float | None = None  # None: it depends on the pod
    isolate_for: float | None = None  # None: it depends on what sends the pod traffic
    timeout: float = 600.0
    # Which causes move it; `causes.enabled_causes` works that out from these three.
    default_causes: frozenset[Cause] | None = None  # from --causes; None leaves it to each cause
    # From the labels reactor/on-<cause>. A later one wins.
    cause_switches: tuple[tuple[Cause, bool], ...] = ()
    early: bool = False
    return_to_spot: float | None = None  # None: it stays on an on-demand node
    paused: PauseScope = PauseScope.NOTHING
    pause_reason: str = ""
    pdb: bool = False
    allow_overlap: bool = False
    disposable_volumes: bool = False
    up_to_replicas: int = 1
    method: MethodName = MethodName.AUTO
    start_up: float | None = None
    stop_time: float | None = None
    ready: str = "ready"  # a spare can take over once it is "ready", or once it has "started"
    labelled: frozenset[str] = frozenset()  # the labels that were set, without their prefix
    problems: tuple[Note, ...] = ()  # one for each label that is unknown or has a bad value

    @property
    def waits_for_lock(self) -> bool:
        """Whether its spare gets ready only once the old pod has stopped."""
        return self.ready == "started"


def parse_switch(text: str) -> bool:
    """Parse "true" or "false" in any case, and raise ValueError for anything else."""
    word = text.strip().lower()
    if word not in ("true", "false"):
        raise ValueError(f'{quoted(text)} is neither "true" nor "false"')
    return word == "true"


def _parse_enabled(text: str) -> bool:
    """Parse reactor/enabled, which also accepts words such as "no" and "off" for false.

    A bad value is ignored. So in a namespace that has opted in, a workload whose owner wrote "no"
    would otherwise be moved, only because of the spelling.
    """
    return text.strip().lower() not in ("no", "n", "off", "0", "disabled") and parse_switch(text)


def _parse_paused(text: str) -> PauseScope:
    word = text.strip().lower()
    if word not in ("true", "optional", "false"):
        raise ValueError(f'{quoted(text)} is not "true", "optional" or "false"')
    scopes = {"true": PauseScope.EVERYTHING, "optional": PauseScope.OPTIONAL_MOVES}
    return scopes.get(word, PauseScope.NOTHING)


def _parse_return(text: str) -> float | None:
    """Parse reactor/return-to-spot. "false" and "never" take back a Namespace's value."""
    return None if text.strip().lower() in ("false", "never") else parse_positive_duration(text)


def _parse_replicas(text: str) -> int:
    digits = text.strip()
    is_number = digits.isascii() and digits.isdigit() and len(digits) < 10
    if not is_number or not 1 <= int(digits) <= MOST_REPLICAS:
        raise ValueError(f"{quoted(text)} is not a whole number from 1 to {MOST_REPLICAS}")
    return int(digits)


def _parse_ready(text: str) -> str:
    word = text.strip().lower()
    if word not in ("ready", "started"):
        raise ValueError(f'{quoted(text)} is neither "ready" nor "started"')
    return word


def parse_timer(text: str) -> float | None:
    """Parse reactor/scale-down-after or reactor/isolate-for. Return None for "auto"."""
    return None if text.strip().lower() == "auto" else parse_duration(text)


def parse_method(text: str) -> MethodName:
    word = text.strip().lower()
    if word not in list(MethodName):
        raise ValueError(f"{quoted(text)} is not one of {', '.join(MethodName)}")
    return MethodName(word)


_CAUSE_LABELS = {f"on-{cause}": cause for cause in Cause}
del _CAUSE_LABELS["on-return"]  # reactor/return-to-spot turns that on
del _CAUSE_LABELS["on-request"]  # a person who asks for a move has no reason to turn that off
# The parser of each label's value, by the label's name without its prefix.
LABELS: dict[str, Callable[[str], Any]] = {
    "enabled": _parse_enabled,
    "scale-down-after": parse_timer,
    "isolate-for": parse_timer,
    "timeout": parse_positive_duration,
    "start-up": parse_duration,
    "stop-time": parse_duration,
    "ready": _parse_ready,
    "early": parse_switch,
    "return-to-spot": _parse_return,
    "paused": _parse_paused,
    "pause-reason": printable,
    "pdb": parse_switch,
    "allow-overlap": parse_switch,
    "disposable-volumes": parse_switch,
    "up-to-replicas": _parse_replicas,
    "method": parse_method,
    **dict.fromkeys(_CAUSE_LABELS, parse_switch),
}


@lru_cache(maxsize=1024)
def resolve(defaults: Policy, namespace: Pairs, workload: Pairs, template: Pairs = ()) -> Policy:
    """Return the policy that results from the `reactor/` labels in these three places.

    The workload wins over its pod template, that over its namespace, and that over the service's
    defaults. A bad label is skipped, and is listed in the policy's `problems`.
    """
    policy, problems = defaults, []
    for place, labels, is_inherited in (
        ("The namespace's ", namespace, True),
        ("The pod template's ", template, False),
        ("", workload, False),
    ):
        for key, text in labels:
            try:
                policy = _with_label(policy, key.removeprefix(PREFIX), text, is_inherited)
            except ValueError as error:
                problems.append(Note(Reason.BAD_LABEL, f"{place}{printable(key, 80)}: {error}"))
    return replace(policy, problems=tuple(problems))


def _with_label(policy: Policy, name: str, text: str, is_inherited: bool) -> Policy:
    """Return the policy with one label applied. Raise ValueError if that label is bad."""
    if name not in LABELS:
        nearest = difflib.get_close_matches(name[:80], LABELS, n=1)
        hint = f"the nearest is {PREFIX}{nearest[0]}" if nearest else "see docs/labels.md"
        raise ValueError(f"there is no such label; {hint}")
    value = LABELS[name](text)
    if name == "disposable-volumes" and is_inherited and value:
        raise ValueError(
            "it counts only on a workload or its pod template, since what is written to the "
            "volumes during a move is lost"
        )
    if name == "enabled":
        policy = replace(policy, enabled_on_workload=value and not is_inherited)
    if name == "paused":  # a workload cannot take back its namespace's pause
        return replace(policy, paused=max(policy.paused, value))
    policy = replace(policy, labelled=policy.labelled | {name})
    if name in _CAUSE_LABELS:
        return replace(
            policy, cause_switches=(*policy.cause_switches, (_CAUSE_LABELS[name], value))
        )
    return replace(policy, **{name.replace("-", "_"): value})
