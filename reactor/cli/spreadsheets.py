"""Results as CSV that is safe to open in a spreadsheet."""

import csv
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from reactor.model.account import Account
from reactor.model.text import printable

Result = dict[str, Any]

_SURVEY_COLUMNS = (
    *("namespace", "kind", "name", "replicas", "node", "capacity", "drain", "outageSeconds"),
    *("startUpSeconds", "marginSeconds", "cpu", "memoryGiB", "gpus"),
    *("canProtect", "reason", "labels", "fix"),
    *("launchSeconds", "launchAssumed", "leadSeconds", "spotGapSeconds", "spotFix", "caution"),
    *("method", "drainGapSeconds", "drainGapWithoutReactorSeconds", "longestStopSeconds"),
    "returnToSpot",
)
_ACCOUNT_COLUMNS = [name for name in Account.__annotations__ if name not in ("apiVersion", "type")]
_TOTALS = ("moves", "letGo", "downSeconds", "estimatedAvoidedSeconds")
_HOURS = [
    (hours, resource)
    for hours in ("extraHours", "secondReplicaHours")
    for resource in ("cpu", "memoryGiB", "gpus")
]


def write(result: Result, form: str) -> None:
    if form == "survey":
        _write(_SURVEY_COLUMNS, result["workloads"])
    elif "groups" in result:
        columns = (result["by"], *_TOTALS, *map(".".join, _HOURS), "onDemandHours")
        _write(columns, map(_flat, result["groups"]))
    else:
        _write(_ACCOUNT_COLUMNS, result["moves"])


def _flat(group: Result) -> Result:
    return group | {f"{hours}.{resource}": group[hours][resource] for hours, resource in _HOURS}


def _write(columns: Sequence[str], rows: Iterable[Result]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, dict):
        value = [f"{name}={text}" for name, text in value.items()]
    if isinstance(value, list):
        value = " ".join(map(str, value))
    if not isinstance(value, str):
        return value
    text = printable(value, 2000)
    # A spreadsheet would take such a cell for a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
