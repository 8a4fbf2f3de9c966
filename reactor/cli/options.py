"""Turns the groups of settings into flags, and flags back into those groups."""

import difflib
import functools
import os
from collections.abc import Callable, Collection
from dataclasses import fields
from typing import Any

import click

from reactor.config import GROUPS, SettingError, options_of

Command = Callable[..., Any]

output = click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json"]),
    default="table",
    help="How to print the result.",
)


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
