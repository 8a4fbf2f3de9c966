"""Turns the declaration of a setting into a flag and a REACTOR_* variable."""

from collections.abc import Callable, Iterator
from dataclasses import field, fields
from typing import Any

import click
from click.core import ParameterSource

from reactor.model.errors import ReactorError

Parser = Callable[[str], Any]


class SettingError(ReactorError):
    """Bad usage."""


class Parsed(click.ParamType[Any]):
    """A value read by one of reactor's parsers. An error names its flag or variable."""

    def __init__(self, parse: Parser, name: str) -> None:
        self.parse, self.name = parse, name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value) if isinstance(value, str) else value
        except ValueError as error:
            assert param is not None
            given = ctx.get_parameter_source(param.name or "") if ctx else None
            source = param.envvar if given is ParameterSource.ENVIRONMENT else param.opts[0]
            raise SettingError(f"{source}: {error}") from None

    def split_envvar_value(self, rv: str) -> list[str]:
        return [rv]


class Setting(click.Option):
    """An option that is also a REACTOR_ variable, and that an empty flag leaves at its default."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        if not self.multiple:
            return super().type_cast_value(ctx, value or self.default or None)
        items = (item.strip() for text in value or () for item in text.split(","))
        return tuple(dict.fromkeys(super().type_cast_value(ctx, [one for one in items if one])))


def setting(
    default: str,
    help: str,
    parse: Parser = str,
    metavar: str = "TEXT",
    flags: tuple[str, ...] = (),
    many: bool = False,
) -> Any:
    """A field, with the arguments of its `Setting`. The flag is named after the field."""
    items = [item for item in default.split(",") if item]
    arguments = {
        "default": items if many else default,
        "show_default": bool(default),
        "help": help,
        "type": Parsed(parse, metavar),
        "metavar": metavar,
        "multiple": many,
    }
    value = tuple(map(parse, items)) if many else parse(default) if default else None
    return field(default=value, metadata={"flags": flags, "arguments": arguments})


def variable_of(name: str) -> str:
    return f"REACTOR_{name.upper()}"


def options_of(group: type) -> Iterator[Setting]:
    for declared in fields(group):
        if declared.metadata:
            name = declared.name
            flags = declared.metadata["flags"] or (f"--{name.replace('_', '-')}",)
            yield Setting(
                [*flags, name], envvar=variable_of(name), **declared.metadata["arguments"]
            )
