"""Accounts added up: what was lost and avoided, and its cost beside second replicas."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal

from reactor.kinds.resource import Json, moment
from reactor.model.account import Account
from reactor.model.reasons import Reason

_RESOURCES: tuple[Literal["cpu", "memoryGiB", "gpus"], ...] = ("cpu", "memoryGiB", "gpus")


def _workload_of(account: Account) -> str:
    return f"{account['kind'].lower()} {account['namespace']}/{account['name']}"


GROUPINGS: dict[str, Callable[[Account], str]] = {
    "namespace": lambda account: account["namespace"],
    "workload": _workload_of,
    "cause": lambda account: "drill" if account["drill"] else account["cause"],
}


def grouped(accounts: Sequence[Account], by: str, now: float) -> Json:
    """The period begins with the first account, since older ones may no longer be kept."""
    groups = defaultdict(list)
    for account in accounts:
        groups[GROUPINGS[by](account)].append(account)
    began = min(filter(None, (moment(one["started"]) for one in accounts)), default=now)
    hours = max(0.0, now - began) / 3600
    return {
        "by": by,
        "periodHours": round(hours, 3),
        "groups": [{by: name, **_add_up(groups[name], hours)} for name in sorted(groups)],
        "leftOnDemand": _left_on_demand(accounts),
    }


def _add_up(accounts: Sequence[Account], hours: float) -> Json:
    latest = {_workload_of(one): one for one in accounts if one["cpu"] is not None}.values()
    let_go = sum(one["outcome"] == Reason.LET_GO for one in accounts)
    avoided = sum(one["estimatedAvoidedSeconds"] or 0.0 for one in accounts)
    return {
        "moves": len(accounts) - let_go,
        "letGo": let_go,
        "downSeconds": round(sum(one["downSeconds"] for one in accounts), 1),
        "estimatedAvoidedSeconds": round(avoided, 1),
        "extraHours": {
            name: round(sum((one[name] or 0) * one["overlapSeconds"] for one in accounts) / 3600, 4)
            for name in _RESOURCES
        },
        "secondReplicaHours": {
            name: round(sum(one[name] or 0 for one in latest) * hours, 4) for name in _RESOURCES
        },
    }


def _left_on_demand(accounts: Sequence[Account]) -> list[str]:
    left: set[str] = set()
    for account in accounts:
        if account["toCapacity"] == "spot":
            left.discard(_workload_of(account))
        elif (account["fromCapacity"], account["toCapacity"]) == ("spot", "on-demand"):
            left.add(_workload_of(account))
    return sorted(left)
