"""The parts of the docs that come from the code. python -m tests.reference rewrites them."""

import re

from prometheus_client.metrics import MetricWrapperBase

from harness.chart import ROOT
from reactor.config import GROUPS
from reactor.config.options import options_of
from reactor.decode.events import REASONS
from reactor.leaving.node_state import CONDITIONS, TAINTS
from reactor.model.notices import Cause
from reactor.model.reasons import Reason
from reactor.telemetry import metrics
from tests.simulation.transitions import TRANSITIONS


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(cells)} |\n".replace("<", "&lt;") for cells in lines)


def reasons():
    return table(
        ["Reason", "Meaning", "Fix"], ([f"`{one}`", one.meaning, one.fix] for one in Reason)
    )


def settings():
    def row(option):
        default = ",".join(option.default) if option.multiple else option.default
        flags = ", ".join(f"`{flag}`" for flag in option.opts)
        return [flags, f"`{option.envvar}`", f"`{default}`" if default else "", option.help]

    rows = [row(option) for group in GROUPS for option in options_of(group)]
    rows.append(["", "`REACTOR_KAFKA_PASSWORD`", "", "The SASL password. It has no flag."])
    return table(["Flag", "Variable", "Default", "Meaning"], rows)


def metric_table():
    rows = []
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            [family] = metric.collect()
            labels = metric._labelnames
            name = family.name + "_total" * (family.type == "counter")
            rows.append([f"`{name}`", family.type, ", ".join(sorted(labels)), family.documentation])
    return table(["Metric", "Type", "Labels", "Meaning"], dict.fromkeys(map(tuple, rows)))


def signals():
    def names(causes_by_name, cause):
        return ", ".join(f"`{name}`" for name, one in causes_by_name.items() if one is cause)

    rows = (
        [f"`{cause}`", *(names(known, cause) for known in (REASONS, TAINTS, CONDITIONS))]
        for cause in Cause
    )
    headings = ["Cause", "Event reasons", "Taints", "Node conditions"]
    return table(headings, (row for row in rows if any(row[1:])))


def diagram():
    arrows = (
        f"    {before} --> {after}: {words}\n"
        for before, ways in TRANSITIONS.items()
        for after, words in ways.items()
        if words
    )
    return f"stateDiagram-v2\n    [*] --> Resting\n{''.join(arrows)}"


TABLES = {
    "architecture.md": diagram,
    "reasons.md": reasons,
    "settings.md": settings,
    "metrics.md": metric_table,
    "signals.md": signals,
}


def up_to_date(page):
    text, fresh = (ROOT / "docs" / page).read_text(), TABLES[page]()
    heading = re.escape(fresh.partition("\n")[0])
    updated, count = re.subn(rf"{heading}\n([| ].*\n)*", lambda _: fresh, text)
    assert count == 1, f"{page} has lost its table"
    return updated


if __name__ == "__main__":
    for page in TABLES:
        (ROOT / "docs" / page).write_text(up_to_date(page))
