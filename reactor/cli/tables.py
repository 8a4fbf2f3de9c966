"""Results as tables. Every cell is plain text, whatever the cluster put in it."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from reactor.model.text import printable

Result = dict[str, Any]

_UNWRAPPED = 1000  # in a pipe, a row stays on one line for grep's sake


def show(result: Result, form: str) -> None:
    if form == "json":
        print(json.dumps(result, indent=2))
    else:
        _FORMS[form](result)


def _table(title: str, headings: str, rows: Iterable[Sequence[object]], empty: str = "") -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    names = headings.split(",")
    for name in names:
        table.add_column(name, no_wrap=name != names[-1], overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell), 2000)) for cell in row))
    if not table.row_count:
        if empty:
            print(f"{empty}\n")
        return
    width = max(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else _UNWRAPPED
    console = Console(width=width, highlight=False)
    with console.capture() as captured:
        console.print(table)
    print(*filter(None, [title]), *map(str.rstrip, captured.get().splitlines()), "", sep="\n")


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


def _yes(value: bool | None) -> str:
    return {True: "yes", False: "no", None: "maybe"}[value]


def _workloads(title: str, workloads: list[Result]) -> None:
    rows = ((_name(w), w["reason"], _advice(w)) for w in workloads)
    _table(title, "WORKLOAD,REASON,DETAIL", rows)


def _check(result: Result) -> None:
    setup = ((c["check"], "ok" if c["ok"] else "FAILED", c["detail"]) for c in result["setup"])
    _table("", "CHECK,RESULT,DETAIL", setup)
    rows = []
    for workload in result["workloads"]:
        notes = [(n["reason"], _advice(n)) for n in workload["findings"]]
        for position, note in enumerate(notes or [(workload["reason"], "")]):
            lead = ("", "") if position else (_name(workload), _yes(workload["protected"]))
            rows.append((*lead, *note))
    _table("", "WORKLOAD,PROTECTED,REASON,DETAIL", rows, "No workload has opted in.")
    blockers = ((_name(b), f"{b['message']}: {b['fix']}") for b in result["notOptedIn"])
    _table("Not protected, for want of a label:", "WORKLOAD,DETAIL", blockers)
    print("Limits that cannot be checked beforehand:", *result["limits"], sep="\n  ")


def _status(result: Result) -> None:
    rows = []
    for item in result["surges"]:
        surge = item["surge"] or {}
        facts = (surge.get(field) or "-" for field in ("node", "cause", "started"))
        rows.append((_name(item), *facts, item["reason"], _advice(item)))
    _table("", "SURGE,FROM,CAUSE,STARTED,REASON,DETAIL", rows, "No surge is under way.")
    nodes = ((n["name"], _yes(n["fenced"]), _signals(n["signals"])) for n in result["nodes"])
    _table("", "NODE,FENCED,LEAVING FOR", nodes, "No node is leaving.")
    residents = (workload for node in result["nodes"] for workload in node["workloads"])
    _workloads("On those nodes and not surging:", [w for w in residents if not w["surge"]])


def _node(result: Result) -> None:
    row = (result["node"], result["nodePool"] or "-", _yes(result["fenced"]))
    _table("", "NODE,NODEPOOL,FENCED,LEAVING FOR", [(*row, _signals(result["signals"]))])
    rows = (
        (
            h["holder"],
            _yes(h["holdsNow"]),
            _yes(h["reactorCanLift"]),
            f"{_name(h['subject'])} {h['detail']}",
        )
        for h in result["holders"]
    )
    _table("", "HOLDER,HOLDS NOW,REACTOR CAN LIFT,DETAIL", rows, "Nothing is known to hold it.")
    if obstacle := result["obstacle"]:
        print(f"{obstacle['reason']}: {printable(obstacle['message'], 2000)}\n")
    _workloads("", result["workloads"])


def _workload(result: Result) -> None:
    _workloads("", [result])
    facts = {
        "replicas": result["replicas"],
        "budgets": result["budgets"],
        "autoscaler": _name(result["autoscaler"]) if result["autoscaler"] else None,
        **result["policy"],
        **{f"surge {name}": value for name, value in (result["surge"] or {}).items()},
    }

    def plain(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(value) or "-"
        return (
            str(value).lower() if isinstance(value, bool) else "-" if value is None else str(value)
        )

    _table("", "FACT,VALUE", ((name, plain(value)) for name, value in facts.items()))
    pods = (
        (p["name"], p["node"] or "-", _yes(p["ready"]), _signals(p["signals"]))
        for p in result["pods"]
    )
    _table("", "POD,NODE,READY,NODE IS LEAVING FOR", pods)
    _table("", "FINDING,DETAIL", ((n["reason"], _advice(n)) for n in result["findings"]))


def _release(result: Result) -> None:
    _workloads("", result["reports"])
    _table("", "CLEANED", ((_name(item),) for item in result["cleaned"]), "Nothing was cleaned.")
    _workloads("Not finished; run it again, or mend these first:", result["left"])
    if result["serviceIsRunning"]:
        print("The service seems to be running, and will take up its work again. Stop it first.")


_FORMS = {
    "check": _check,
    "status": _status,
    "node": _node,
    "workload": _workload,
    "release": _release,
}
