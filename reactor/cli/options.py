"""Turns the groups of settings into flags, and flags back into those groups."""

import difflib
import functools
import os
from collections.abc import Callable, Collection
from dataclasses import fields
from typing import Any

import click

from reactor.config import (
    GROUPS,
    KafkaSettings,
    KubeSettings,
    LeaseSettings,
    Setting,
    SettingError,
    options_of,
)

Command = Callable[..., Any]

_OWN = "Options"
_SHARED: dict[str, tuple[type, ...]] = {
    "Reaching the cluster": (KubeSettings, LeaseSettings),
    "Reaching Kafka": (KafkaSettings,),
    "The service's settings, which are taken from the running service": GROUPS,
}

output = click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json"]),
    default="table",
    help="How to print the result.",
)
output_or_csv = click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    help="How to print the result.",
)


class OwnFlagsFirst(click.Command):
    """Its help shows the flags that it shares with the service apart."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in (_OWN, *_SHARED)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[_section_of(parameter)].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def _section_of(option: click.Option) -> str:
    if not isinstance(option, Setting) or option.name == "namespace":
        return _OWN
    for title, groups in _SHARED.items():
        if any(option.name == field.name for group in groups for field in fields(group)):
            return title
    return _OWN


def with_settings(*groups: type, omit: Collection[str] = ()) -> Callable[[Command], Command]:
    """The command gets one instance of each group as its first arguments."""

    def decorate(command: Command) -> Command:
        options = {group: list(options_of(group)) for group in groups}

        @functools.wraps(command)
        def call(**given: Any) -> Any:
            built = [
                group(**{option.name: given.pop(option.name) for option in options[group]})
                for group in groups
            ]
            return command(*built, **given)

        declared = [option for group in groups for option in options[group]]
        for option in declared:
            option.hidden = option.name in omit
        vars(call).setdefault("__click_params__", []).extend(reversed(declared))
        return call

    return decorate


def reject_mistyped_variables() -> None:
    """Only near misses: Kubernetes itself sets REACTOR_PORT and others for a Service so named."""
    known = [field.name.upper() for group in GROUPS for field in fields(group)] + ["DRY_RUN"]
    for variable in os.environ:
        name = variable.removeprefix("REACTOR_")
        if name != variable and name not in known:
            for meant in difflib.get_close_matches(name, known, n=1, cutoff=0.88):
                raise SettingError(f"{variable} is not a setting; did you mean REACTOR_{meant}?")
