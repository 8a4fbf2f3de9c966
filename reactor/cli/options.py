"""Turns the groups of settings into flags, and flags back into those groups."""

import difflib
import functools
import os
from collections.abc import Callable, Collection
from dataclasses import fields
from typing import Any

import click
from click.core import ParameterSource

from reactor.config import GROUPS, KafkaSettings, KubeSettings, LeaseSettings
from reactor.config.options import Setting, SettingError, options_of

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


def with_settings(
    *groups: type, only: Collection[str] | None = None
) -> Callable[[Command], Command]:
    """Gives the command a flag and a variable for each setting that affects it.

    The command gets one instance of each group as its first arguments. If `only` names some of the
    groups' settings, the others keep their defaults, and their variables are not read.
    """

    def decorate(command: Command) -> Command:
        options = {
            group: [one for one in options_of(group) if only is None or one.name in only]
            for group in groups
        }

        @functools.wraps(command)
        def call(**given: Any) -> Any:
            built = [
                group(**{option.name: given.pop(option.name) for option in options[group]})
                for group in groups
            ]
            return command(*built, **given)

        declared = [option for group in groups for option in options[group]]
        vars(call).setdefault("__click_params__", []).extend(reversed(declared))
        return call

    return decorate


def names_in(*groups: type, but: Collection[str] = ()) -> frozenset[str]:
    return frozenset(field.name for group in groups for field in fields(group)) - set(but)


def refuse_flags(names: Collection[str], when: str) -> None:
    """Raises a usage error if one of these was given as a flag. Its variable is just not used."""
    context = click.get_current_context()
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in names and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise SettingError(f"{parameter.opts[0]} has no effect {when}; leave it out")


def refuse_kafka_flags_without_brokers(kafka: KafkaSettings) -> None:
    if not kafka.kafka_brokers:
        refuse_flags(names_in(KafkaSettings, but=["kafka_brokers"]), "without --kafka-brokers")


def explain_unknown_flag(error: click.NoSuchOption) -> str | None:
    """The message for a flag of `reactor run` that was given to a command that lacks it."""
    known = {flag for group in GROUPS for option in options_of(group) for flag in option.opts}
    if error.option_name not in known or error.ctx is None:
        return None
    command = error.ctx.command.name
    message = f"{command} does not take {error.option_name}, which would not affect it"
    if command in ("pause", "resume"):
        return (
            f"{message}: it is for the whole cluster. For one namespace or "
            "workload, use the label reactor/paused=true"
        )
    return f"{message}; see reactor {command} --help"


def reject_mistyped_variables() -> None:
    """Only near misses: Kubernetes itself sets REACTOR_PORT and others for a Service so named."""
    known = [field.name.upper() for group in GROUPS for field in fields(group)] + ["DRY_RUN"]
    for variable in os.environ:
        name = variable.removeprefix("REACTOR_")
        if name != variable and name not in known:
            for meant in difflib.get_close_matches(name, known, n=1, cutoff=0.88):
                raise SettingError(f"{variable} is not a setting; did you mean REACTOR_{meant}?")
