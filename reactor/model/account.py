"""The account: a summary of one finished move, or of a pod that was lost without a move.

The same account goes into the Event, the log, the trace span and the Kafka history topic.
"""

from typing import TypedDict, cast

import msgspec

from reactor.model.reasons import Reason

API_VERSION, ACCOUNT_TYPE = "reactor/v1", "Move"


class Account(TypedDict):
    """An account as it is published in JSON. docs/history.md describes its fields."""

    apiVersion: str
    type: str
    namespace: str
    kind: str
    name: str
    cause: str
    source: str
    drill: bool
    method: str
    pod: str
    fromNode: str
    toNodes: list[str]
    noticed: str
    started: str
    spareReady: str | None
    ended: str
    deadline: str | None
    overlapSeconds: float  # from asking for the spare to the end, less `downSeconds`
    downSeconds: float  # with no ready pod
    marginSeconds: float | None  # from the spare being available to the deadline; negative if late
    outcome: str
    message: str
    traceId: str
    # These three are what the pod requests.
    cpu: float | None
    memoryGiB: float | None
    gpus: float | None
    fromCapacity: str  # spot, on-demand or unknown
    toCapacity: str
    estimatedAvoidedSeconds: float | None  # the downtime that the move is thought to have saved
    # Where the new pod's time went. A stage that it did not reach, or did not show, is None.
    waitForNodeSeconds: float | None
    pullSeconds: float | None
    startSeconds: float | None
    oldPodStopped: str | None
    reserveTakenBy: str | None  # who had taken the reserve, while the new pod had no node


# The fields that an earlier release's account may lack, and the values that stand in for them.
_ADDED_LATER = {
    **dict.fromkeys(("waitForNodeSeconds", "pullSeconds", "startSeconds")),
    **dict.fromkeys(("oldPodStopped", "reserveTakenBy")),
    **dict.fromkeys(("cpu", "memoryGiB", "gpus", "estimatedAvoidedSeconds")),
    **dict.fromkeys(("fromCapacity", "toCapacity"), "unknown"),
}


def read_account(value: object) -> Account | None:
    """Return the value as an account, or None if it is not a whole one.

    Anyone who may write to the history topic, or create an Event, can have made the value.
    """
    if not isinstance(value, dict):
        return None
    completed = value | {name: blank for name, blank in _ADDED_LATER.items() if name not in value}
    try:
        account = msgspec.convert(completed, Account)
    except msgspec.ValidationError:
        return None
    is_ours = (account["apiVersion"], account["type"]) == (API_VERSION, ACCOUNT_TYPE)
    # The value is returned, and not its checked copy, to keep keys such as `clusterName`.
    return cast(Account, completed) if is_ours else None


def in_words(account: Account) -> str:
    """Return the account's main facts as one sentence, for the message of an Event."""
    if account["outcome"] == Reason.LET_GO:
        return f"It went at {account['started']}, {account['downSeconds']:g}s down."
    margin, source = account["marginSeconds"], account["source"] or "source unknown"
    facts = [
        f"Cause {account['cause']} ({source})",
        f"method {account['method']}",
        f"started {account['started']}",
        f"{account['overlapSeconds']:g}s at two",
        f"{account['downSeconds']:g}s down",
        *([] if margin is None else [f"margin {margin:g}s"]),
        *([f"trace {account['traceId']}"] if account["traceId"] else []),
    ]
    return f"{', '.join(facts)}."
