"""Turns the groups of settings into flags, and flags back into those groups."""

import difflib
import functools
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import fields
from typing import Any

import click

from reactor.config import GROUPS, Setting, SettingError

Command = Callable[..., Any]

output = click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json"]),
    default="table",
    help="How to print the result.",
)


def settings_of(group: type) -> Iterator[tuple[str, Setting]]:
    return ((field.name, field.metadata["setting"]) for field in fields(group))


def variable_of(name: str) -> str:
    return f"REACTOR_{name.upper()}"


def flags_of(name: str, setting: Setting) -> tuple[str, ...]:
    return (f"--{name.replace('_', '-')}",) if setting.flags is None else setting.flags


def with_settings(*groups: type, omit: Collection[str] = ()) -> Callable[[Command], Command]:
    """The command gets one instance of each group as its first arguments."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**given: Any) -> Any:
            built = [_build(group, given) for group in groups]
            return command(*built, **given)

        for group in reversed(groups):
            for name, setting in reversed(list(settings_of(group))):
                if (flags := flags_of(name, setting)) and name not in omit:
                    default = f"  [default: {setting.default}]" if setting.default else ""
                    help = setting.help + default
                    click.option(*flags, name, multiple=True, metavar=setting.metavar, help=help)(
                        call
                    )
        return call

    return decorate


def _build(group: type, given: dict[str, Any]) -> Any:
    values = {}
    for name, setting in settings_of(group):
        texts, source = list(given.pop(name, ())), next(iter(flags_of(name, setting)), "")
        if not texts and (text := os.environ.get(variable_of(name))):
            texts, source = [text], variable_of(name)
        if texts and (texts[-1] or setting.many):
            try:
                values[name] = setting.value(texts)
            except ValueError as error:
                raise SettingError(f"{source}: {error}") from None
    return group(**values)


def reject_mistyped_variables() -> None:
    """Only near misses: Kubernetes itself sets REACTOR_PORT and others for a Service so named."""
    known = [name.upper() for group in GROUPS for name, _ in settings_of(group)] + ["DRY_RUN"]
    for variable in os.environ:
        name = variable.removeprefix("REACTOR_")
        if name != variable and name not in known:
            for meant in difflib.get_close_matches(name, known, n=1, cutoff=0.88):
                raise SettingError(f"{variable} is not a setting; did you mean REACTOR_{meant}?")
