"""Accounts added up: what was lost and avoided, and its cost beside second replicas."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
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
    groups, on_demand = defaultdict(list), defaultdict[str, float](float)
    for account, seconds in _stays_on_demand(accounts, now):
        on_demand[GROUPINGS[by](account)] += seconds / 3600
    for account in accounts:
        groups[GROUPINGS[by](account)].append(account)
    began = min(filter(None, (moment(one["started"]) for one in accounts)), default=now)
    hours = max(0.0, now - began) / 3600
    return {
        "by": by,
        "periodHours": round(hours, 3),
        "groups": [
            {by: name, **_add_up(groups[name], hours), "onDemandHours": round(on_demand[name], 3)}
            for name in sorted(groups)
        ],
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


def _stays_on_demand(accounts: Sequence[Account], now: float) -> Iterator[tuple[Account, float]]:
    """Yield each account that ended on an on-demand node, with the seconds until the next one."""
    left_at: dict[str, float] = {}
    for account in reversed([one for one in accounts if one["toNodes"]]):
        workload, arrived = _workload_of(account), moment(account["ended"]) or now
        if account["toCapacity"] == "on-demand":
            yield account, max(0.0, left_at.get(workload, now) - arrived)
        left_at[workload] = arrived


def _left_on_demand(accounts: Sequence[Account]) -> list[str]:
    left: set[str] = set()
    for account in accounts:
        if account["toCapacity"] == "spot":
            left.discard(_workload_of(account))
        elif (account["fromCapacity"], account["toCapacity"]) == ("spot", "on-demand"):
            left.add(_workload_of(account))
    return sorted(left)
