"""Tells the story of an account in a few sentences, for `reactor explain`."""

from collections.abc import Iterator
from typing import Literal

from reactor.kinds.resource import moment
from reactor.model.account import Account
from reactor.model.durations import format_duration
from reactor.model.reasons import Reason

_STAGES: tuple[tuple[Literal["waitForNodeSeconds", "pullSeconds", "startSeconds"], str], ...] = (
    ("waitForNodeSeconds", "waiting for a node"),
    ("pullSeconds", "pulling its images"),
    ("startSeconds", "starting"),
)


def story_of(account: Account) -> list[str]:
    """Return what the new pod waited for, who took the reserve, and when the old pod stopped."""
    down = format_duration(account["downSeconds"])
    gap = f"No pod was ready for {down}." if account["downSeconds"] else "There was no gap."
    if account["outcome"] == Reason.LET_GO:
        when = f"At {account['started']} it lost a pod with no move ({account['cause']})."
        return [when, f"{account['message']}.", gap]
    sentences = [
        f"Its last move began at {account['started']}, off node {account['fromNode']} "
        f"({account['cause']}), and ended as {account['outcome']}."
    ]
    known = ((account[field], doing) for field, doing in _STAGES)
    if spent := [f"{format_duration(time)} {doing}" for time, doing in known if time is not None]:
        *first, last = spent
        never = "" if account["spareReady"] else ", and did not get ready"
        sentences.append(
            f"The new pod spent {', '.join(first)}{' and ' if first else ''}{last}{never}."
        )
    if account["reserveTakenBy"]:
        sentences.append(f"{account['reserveTakenBy']} had taken the reserve.")
    return [*sentences, *_when_old_pod_stopped(account), gap]


def _when_old_pod_stopped(account: Account) -> Iterator[str]:
    stopped, started, deadline = (
        moment(text) for text in (account["oldPodStopped"], account["started"], account["deadline"])
    )
    if stopped is None or started is None:
        return
    words = f"The old pod stopped {format_duration(stopped - started)} into the move"
    if deadline and stopped < deadline:
        words += f", {format_duration(deadline - stopped)} before its node's deadline"
    yield f"{words}."
