"""The names that programs depend on, read from the code and the chart."""

import json
import re
from pathlib import Path

import yaml
from prometheus_client import REGISTRY

import reactor.telemetry.metrics  # noqa: F401  (registers them)
from harness.chart import ROOT
from harness.releases import COMMITS
from reactor.cli import reactor as command_line
from reactor.model.policy import LABELS
from reactor.model.reasons import Reason
from tests.reference import settings


def paths(value, prefix=""):
    """Every key of nested JSON as a dotted path, with the type of what it holds."""
    if isinstance(value, dict):
        for key, item in value.items():
            if item is not None:
                yield f"{prefix}{key}: {type(item).__name__}"
            yield f"{prefix}{key}"
            yield from paths(item, f"{prefix}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from paths(item, prefix)


def flags():
    for name, command in command_line.commands.items():
        yield from (f"{name} {flag}" for option in command.params for flag in option.opts)


def labels():
    return (f"reactor/{name}" for name in LABELS)


def reasons():
    return (f"{reason} ({'Warning' if reason.is_warning else 'Normal'})" for reason in Reason)


def metrics():
    for family in REGISTRY.collect():
        for sample in family.samples:
            if sample.name.startswith("reactor_"):
                pairs = ",".join(f"{name}={value}" for name, value in sorted(sample.labels.items()))
                yield f"{family.type} {sample.name}{{{pairs}}}"


def defaults():
    return dict(re.findall(r"\| `(REACTOR_\w+)` \| `?([^`|]*?)`? \|", settings()))


def chart_values():
    return paths(yaml.safe_load((ROOT / "helm" / "reactor" / "values.yaml").read_text()))


SURFACE = {part.__name__: part for part in (flags, labels, reasons, metrics, chart_values)}
HERE = Path(__file__).parent
# What each release had. A later one may add to it, and never takes anything away.
RELEASED = {version: json.loads((HERE / version / "names.json").read_text()) for version in COMMITS}
