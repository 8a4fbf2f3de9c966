"""The command that shows what is in a message."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from reactor.cli.options import output, with_settings
from reactor.config import NoticeSettings
from reactor.config.options import SettingError
from reactor.model.errors import ReactorError
from reactor.model.notices import Notice
from reactor.model.text import printable, timestamp

if TYPE_CHECKING:
    from reactor.decode import Decoded, Decoder


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(allow_dash=True))
@click.option("--header", "headers", multiple=True, metavar="K=V", help="A Kafka header.")
@output
@with_settings(NoticeSettings, only=["extra_event_reasons"])
def decode(
    notices: NoticeSettings, files: tuple[str, ...], headers: tuple[str, ...], output: str
) -> int:
    """Show the notices in a message, whatever their age, or why it has none.

    Each FILE is one message's value. With none, standard input is read.
    """
    import orjson

    from reactor.decode import Decoder

    if bad := [header for header in headers if "=" not in header]:
        raise SettingError(f"--header {bad[0]} has no value; write it as K=V")
    pairs = {name: value for name, _, value in (header.partition("=") for header in headers)}
    decoder, failed = Decoder(dict(notices.extra_event_reasons)), False
    for file in files or ("-",):
        prefix = f"{printable(file)}: " if len(files) > 1 else ""
        decoded = _decode_file(decoder, file, pairs)
        for notice in decoded.notices:
            as_json = output == "json"
            click.echo(orjson.dumps(_fields(notice)) if as_json else prefix + _sentence(notice))
        for why in decoded.ignored:
            click.echo(f"{prefix}ignored: {why}", err=output == "json")
        if decoded.unreadable:
            click.echo(f"{prefix}unreadable: {decoded.unreadable}", err=True)
            failed = True
    return int(failed)


def _decode_file(decoder: "Decoder", file: str, headers: dict[str, str]) -> "Decoded":
    from reactor.decode import Decoded, UnreadableError
    from reactor.decode.limits import MOST_BYTES

    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
            return decoder.decode(stream.read(MOST_BYTES + 1), headers)
    except OSError as error:
        raise ReactorError(f"cannot read {file}: {error.strerror}") from None
    except UnreadableError as error:
        return Decoded(unreadable=error)


def _fields(notice: Notice) -> dict[str, Any]:
    subject = {"kind": notice.subject.kind, "name": notice.subject.name}
    if notice.subject.namespace:
        subject["namespace"] = notice.subject.namespace
    times = {"time": notice.time, "deadline": notice.deadline, "starts": notice.starts}
    return {
        "cause": notice.cause.value,
        "subject": subject,
        **{name: timestamp(value) if value else None for name, value in times.items()},
        "source": notice.source,
        "cluster": notice.cluster or None,
        **({"withdrawn": True} if notice.withdraws else {}),
    }


def _sentence(notice: Notice) -> str:
    fields = _fields(notice)
    extras = (
        f", {name} {fields[name]}" for name in ("deadline", "starts", "cluster") if fields[name]
    )
    when = f"at {fields['time']}" if notice.time else "with no time of its own"
    subject = f"{notice.subject.kind} {notice.subject.name}"
    cause = f"{notice.cause} withdrawn" if notice.withdraws else notice.cause
    return f"{cause}: {subject} {when} ({notice.source}){''.join(extras)}"
