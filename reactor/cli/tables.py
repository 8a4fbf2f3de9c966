"""Lays each command's result out as tables."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from reactor.cli import spreadsheets
from reactor.cli.columns import print_table
from reactor.model.reasons import Reason
from reactor.model.records import USUAL_CHOICE
from reactor.model.text import printable

Result = dict[str, Any]

_ONLY_FENCED = "nothing yet; a spare is being kept off it"


def show(result: Result, output: str, form: str) -> None:
    if output == "json":
        print(json.dumps(result, indent=2))
    elif output == "csv":
        spreadsheets.write(result, form)
    else:
        _preamble(result)
        _FORMS[form](result)


def _preamble(result: Result) -> None:
    if "service" in result:
        print(f"{result['service']['message']}\n")
    if result.get("unseen"):
        print(f"This account may not read {', '.join(result['unseen'])}, so the answer")
        print("leaves out whatever depends on them.\n")


def _name(item: Result) -> str:
    where = f"{item['namespace']}/" if item["namespace"] else ""
    return f"{item['kind'].lower()} {where}{item['name']}"


def _advice(note: Result) -> str:
    return f"{note['message']}. {note['fix']}".rstrip()


def _signals(signals: list[Result]) -> str:
    def one(signal: Result) -> str:
        times = (f", {name} {signal[name]}" for name in ("deadline", "starts") if signal[name])
        return f"{signal['cause']} ({signal['source']}{''.join(times)})"

    return "; ".join(map(one, signals)) or "-"


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 1):g}s"


def _timing(item: Result) -> tuple[str, str, str]:
    launch = _seconds(item["launchSeconds"] or None) + " (assumed)" * bool(item["launchAssumed"])
    return _seconds(item["startUpSeconds"]), launch, _seconds(item["marginSeconds"])


def _on_a_notice(item: Result) -> str:
    gap = item["spotGapSeconds"]
    if gap == 0 and item["gapAtHandOver"]:
        return "only until the spare has the lock, as in a drain"
    return (
        "none"
        if gap == 0
        else f"{'unknown' if gap is None else '~' + _seconds(gap)}; {item['spotFix']}"
    )


def _yes(value: bool | None) -> str:
    return {True: "yes", False: "no", None: "maybe"}[value]


def _workloads(title: str, workloads: list[Result]) -> None:
    rows = ((_name(w), w["reason"], _advice(w)) for w in workloads)
    print_table(title, "WORKLOAD,REASON,DETAIL", rows)


def _cautions(workloads: list[Result]) -> None:
    rows = ((_name(one), one["caution"]) for one in workloads if one["caution"])
    print_table("Before you label these:", "WORKLOAD,CAUTION", rows)


def _recreated(title: str, workloads: list[Result]) -> None:
    def gap(seconds: float | None) -> str:
        return "unknown" if seconds is None else f"~{_seconds(seconds)}"

    fields = ("drainGapSeconds", "spotGapSeconds", "drainGapWithoutReactorSeconds")
    rows = (
        (
            _name(one),
            *(gap(one[name]) for name in fields),
            f"up to {_seconds(one['longestStopSeconds'])}" if one["longestStopSeconds"] else "-",
        )
        for one in workloads
        if one.get("method") == "recreate"
    )
    print_table(
        title, "WORKLOAD,IN A DRAIN,ON A SPOT NOTICE,WITHOUT REACTOR,ADD FOR SHUTDOWN", rows
    )


def _check(result: Result) -> None:
    setup = ((c["check"], "ok" if c["ok"] else "FAILED", c["detail"]) for c in result["setup"])
    print_table("", "CHECK,RESULT,DETAIL", setup)
    rows = []
    for workload in result["workloads"]:
        notes = [(n["reason"], _advice(n)) for n in workload["findings"]]
        meaning = "" if workload["protected"] else Reason(workload["reason"]).meaning
        for position, note in enumerate(notes or [(workload["reason"], meaning)]):
            lead = ("", "") if position else (_name(workload), _yes(workload["protected"]))
            rows.append((*lead, *note))
    print_table("", "WORKLOAD,PROTECTED,REASON,DETAIL", rows, "No workload has opted in.")
    with_method = [one for one in result["workloads"] if "method" in one]
    methods = (
        (_name(one), one["method"], one["methodReason"])
        for one in with_method
        if one["methodReason"] != USUAL_CHOICE
    )
    print_table(
        "The usual method is scale. For these, something else decides:",
        "WORKLOAD,METHOD,BECAUSE",
        methods,
    )
    margins = (
        (_name(one), *_timing(one), _on_a_notice(one) if one["protected"] else "not protected")
        for one in result["workloads"]
        if "spotFix" in one and one["reason"] != "EnoughReplicas" and one["method"] != "recreate"
    )
    print_table("On a spot notice:", "WORKLOAD,START-UP,LAUNCH,MARGIN,GAP", margins)
    _recreated("These can have no spare, and are recreated. Their gaps:", result["workloads"])
    blockers = ((_name(b), f"{b['message']}: {b['fix']}") for b in result["notOptedIn"])
    print_table("Not protected until they have a label:", "WORKLOAD,DETAIL", blockers)
    _cautions(result["notOptedIn"])
    print("Limits that cannot be checked beforehand:", *result["limits"], sep="\n  ")


def _status(result: Result) -> None:
    rows = []
    for item in result["surges"]:
        surge = item["surge"] or {}
        facts = (surge.get(field) or "-" for field in ("node", "cause", "started"))
        rows.append((_name(item), *facts, item["reason"], _advice(item)))
    print_table("", "WORKLOAD,FROM,CAUSE,STARTED,REASON,DETAIL", rows, "No move is under way.")
    nodes = (
        (
            node["name"],
            _yes(node["fenced"]),
            _signals(node["signals"]) if node["signals"] else _ONLY_FENCED,
        )
        for node in result["nodes"]
    )
    print_table("", "NODE,FENCED,LEAVING FOR", nodes, "No node is leaving.")
    residents = (workload for node in result["nodes"] for workload in node["workloads"])
    _workloads("On those nodes and not moving:", [w for w in residents if not w["surge"]])


def _node(result: Result) -> None:
    row = (result["node"], result["nodePool"] or "-", _yes(result["fenced"]))
    print_table("", "NODE,NODEPOOL,FENCED,LEAVING FOR", [(*row, _signals(result["signals"]))])
    _waves([result])
    rows = (
        (
            h["holder"],
            _yes(h["holdsNow"]),
            _yes(h["reactorCanLift"]),
            f"{_name(h['subject'])} {h['detail']}",
        )
        for h in result["holders"]
    )
    print_table(
        "", "HOLDER,HOLDS NOW,REACTOR CAN LIFT,DETAIL", rows, "Nothing is known to hold it."
    )
    if obstacle := result["obstacle"]:
        print(f"{obstacle['reason']}: {printable(obstacle['message'], 2000)}\n")
    _workloads("", result["workloads"])


def _waves(places: Iterable[Result]) -> None:
    waves = filter(None, (place["wave"] for place in places))
    rows = {(one["market"], one["lostNode"], one["started"], one["ends"]) for one in waves}
    print_table("", "TYPE AND ZONE IN A WAVE,SINCE THE LOSS OF,AT,ENDS", sorted(rows))


def _workload(result: Result) -> None:
    _workloads("", [result])
    if story := result["lastMoveStory"]:
        print(*(printable(sentence, 2000) for sentence in story), "", sep="\n")
    facts = {
        "replicas": result["replicas"],
        "budgets": result["budgets"],
        "autoscaler": _name(result["autoscaler"]) if result["autoscaler"] else None,
        "start-up": _seconds(result["startUpSeconds"]),
        "launch": _timing(result)[1],
        "drain gap": _seconds(result["drainGapSeconds"]),
        "spot gap": _on_a_notice(result),
        "spot margin": _seconds(result["marginSeconds"]),
        **result["policy"],
        "next return": result["nextReturn"],
        "method": f"{result['method']}, since {result['methodReason']}",
        **{f"move {name}": value for name, value in (result["surge"] or {}).items()},
    }

    def plain(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(value) or "-"
        return (
            str(value).lower() if isinstance(value, bool) else "-" if value is None else str(value)
        )

    print_table("", "FACT,VALUE", ((name, plain(value)) for name, value in facts.items()))
    pods = (
        (p["name"], p["node"] or "-", _yes(p["ready"]), _signals(p["signals"]))
        for p in result["pods"]
    )
    print_table("", "POD,NODE,READY,NODE IS LEAVING FOR", pods)
    _waves(result["pods"])
    print_table("", "FINDING,DETAIL", ((n["reason"], _advice(n)) for n in result["findings"]))
    _moves("Its last move:", filter(None, [result["lastMove"]]))


def _moves(title: str, moves: Iterable[Result], empty: str = "") -> None:
    rows = (
        (
            move["started"],
            _name(move),
            "drill" if move["drill"] else move["cause"],
            "Moved, with a gap"
            if move["outcome"] == "Moved" and move["downSeconds"]
            else move["outcome"],
            *(_seconds(move[name]) for name in ("overlapSeconds", "downSeconds", "marginSeconds")),
            move["traceId"] or "-",
            move["message"],
        )
        for move in moves
    )
    print_table(
        title, "STARTED,WORKLOAD,CAUSE,OUTCOME,AT TWO,DOWN,MARGIN,TRACE,DETAIL", rows, empty
    )


def _groups(result: Result) -> None:
    rows = (
        (
            *(group[name] for name in (result["by"], "moves", "letGo")),
            _seconds(group["downSeconds"]),
            f"~{_seconds(group['estimatedAvoidedSeconds'])}",
            f"{group['onDemandHours']:g}",
            *(_requests(group[name]) for name in ("extraHours", "secondReplicaHours")),
        )
        for group in result["groups"]
    )
    headings = (
        "MOVES,LET GO,DOWN,AVOIDED (ESTIMATE),HOURS ON DEMAND,EXTRA HOURS OF,"
        "SECOND REPLICAS: HOURS OF"
    )
    title = f"Over the {result['periodHours']:g} hours since the first move on record:"
    print_table(
        title, f"{result['by'].upper()},{headings}", rows, "No move has ended in that time."
    )
    print_table("Left on on-demand nodes:", "WORKLOAD", ([name] for name in result["leftOnDemand"]))


def _history(result: Result) -> None:
    totals = result["totals"]
    if "groups" in result:
        _groups(result)
    else:
        _moves("", result["moves"], "No move has ended in that time.")
    outcomes = "".join(f", {name}: {count}" for name, count in totals["outcomes"].items())
    times = f"{_seconds(totals['overlapSeconds'])} at two, {_seconds(totals['downSeconds'])} down"
    print(printable(f"Moves: {totals['moves']}{outcomes}. In all {times}."), result["message"])


def _survey(result: Result) -> None:
    rows = (
        (
            _name(item),
            item["capacity"],
            f"outage of ~{_seconds(item['outageSeconds'])}"
            if item["outageSeconds"]
            else item["drain"],
            *_timing(item),
            _yes(item["canProtect"]),
            item["fix"] or item["reason"],
        )
        for item in result["workloads"]
    )
    headings = "WORKLOAD,RUNS ON,A DRAIN TODAY,START-UP,LAUNCH,SPOT MARGIN,CAN PROTECT,HOW"
    print_table("", headings, rows, "No Deployment, StatefulSet or Rollout is a singleton.")
    _cautions(result["workloads"])
    gaps = (
        (_name(w), _on_a_notice(w))
        for w in result["workloads"]
        if w["canProtect"] and w["spotGapSeconds"] != 0
    )
    print_table("Even with the label, these have a gap on a spot notice:", "WORKLOAD,GAP", gaps)
    _recreated(
        "These can have no spare. With reactor/enabled=true they are recreated, with these gaps:",
        result["workloads"],
    )
    returns = (
        (_name(one), _on_a_notice(one), one["returnToSpot"])
        for one in result["workloads"]
        if one["returnToSpot"]
    )
    title = "These run on on-demand nodes, and could move to spot nodes with no gap:"
    print_table(title, "WORKLOAD,GAP ON A SPOT NOTICE,HOW", returns)
    uncovered = ((_name(one), one["pods"]) for one in result["uncovered"])
    print_table(
        "A drain also stops these pods, which reactor cannot move:", "OWNER,PODS", uncovered
    )
    totals = (
        (
            item["namespace"],
            item["atRisk"],
            item["atRiskOnSpot"],
            item["nodesHeld"],
            _requests(item["couldMoveToSpot"]),
        )
        for item in (*result["namespaces"], result["totals"] | {"namespace": "(all)"})
    )
    print_table(
        "", "NAMESPACE,AT RISK IN A DRAIN,ON A SPOT NOTICE,NODES HELD,COULD MOVE TO SPOT", totals
    )
    if result["reserve"]:
        _reserve(result["reserve"])


def _requests(amounts: Result) -> str:
    return "{cpu:g} CPUs, {memoryGiB:g} GiB, {gpus:g} GPUs".format(**amounts)


def _reserve(reserve: Result) -> None:
    count, cost, instead = reserve["workloads"], reserve["cost"], reserve["secondReplicas"]
    print(f"With this reserve in the chart's values, {count} of them would not wait for a node.")
    print(f"It costs {_requests(cost)}, and second replicas {_requests(instead)}.\n")
    print("reserve:")
    for entry in reserve["values"]:
        for position, (key, value) in enumerate(entry.items()):
            print(f"  {' ' if position else '-'} {key}: {json.dumps(value)}")


def _drill(result: Result) -> None:
    rows = ((_name(one), _yes(one["wouldMove"]), _advice(one)) for one in result["workloads"])
    print_table("", "WORKLOAD,WOULD MOVE,DETAIL", rows, "No workload on that node has opted in.")


def _name_the_cluster(result: Result) -> None:
    print(f"The cluster is {printable(result['cluster'])}.")


def _release(result: Result) -> None:
    _name_the_cluster(result)
    _workloads("", result["reports"])
    print_table(
        "", "CLEANED", ((_name(item),) for item in result["cleaned"]), "Nothing was cleaned."
    )
    _workloads("Not finished; run it again, or fix these first:", result["left"])
    if result["serviceIsRunning"]:
        print("The service seems to be running, and will take up its work again. Stop it first.")


_FORMS: dict[str, Callable[[Result], None]] = {
    "check": _check,
    "status": _status,
    "node": _node,
    "workload": _workload,
    "release": _release,
    "history": _history,
    "survey": _survey,
    "drill": _drill,
    "pause": _name_the_cluster,
    "move": lambda _: None,  # each step was shown as it happened
}
