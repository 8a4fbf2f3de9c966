"""The commands that write to a cluster. Each names the cluster that it writes to."""

import math
import time
from typing import TYPE_CHECKING

import click

from reactor.cli.asking import LEAVING_NODES, Asker, Result, asking, parse_target
from reactor.cli.options import OwnFlagsFirst, output
from reactor.config.options import Parsed, SettingError
from reactor.model.durations import parse_age, parse_duration
from reactor.model.text import printable

if TYPE_CHECKING:
    from reactor.kube.client import Client
    from reactor.store.facts import Pause

_LONGEST_REASON = 300


@click.command(cls=OwnFlagsFirst)
@click.argument("target", nargs=-1, required=True, metavar="KIND/NAME")
@click.option(
    "--to",
    type=click.Choice(["spot"], case_sensitive=False),
    help="Move it to a spot node, or not at all.",
)
@click.option("--no-wait", is_flag=True, help="Ask for the move, and return at once.")
@output
@asking(takes=["namespace"])
def move(asker: Asker, target: tuple[str, ...], to: str | None, no_wait: bool, output: str) -> int:
    """Move one workload to another node now. Exits 1 if it was not moved."""
    kind, name = parse_target(target)
    from reactor.operations.look import look_at
    from reactor.operations.move import move

    def tell(step: str) -> None:
        click.echo(printable(step, 2000), err=output == "json")

    async def job(client: "Client") -> Result:
        look = await look_at(await asker.question(client))
        return await move(look, asker.key(client, kind, name), to == "spot", not no_wait, tell)

    return asker.show(job, output, "move")


@click.command(cls=OwnFlagsFirst)
@click.option(
    "--for",
    "seconds",
    type=Parsed(parse_age, "DURATION"),
    help="End the pause by itself after this long, like 2h.",
)
@click.option(
    "--optional",
    is_flag=True,
    help="Stop only the moves that can be put off. Spot notices and drains are still acted on.",
)
@click.option("--reason", default="", metavar="TEXT", help="Shown by status and check.")
@output
@asking()
def pause(asker: Asker, seconds: float | None, optional: bool, reason: str, output: str) -> int:
    """Start no move, and hold no eviction, in the whole cluster. Running moves finish."""
    if len(reason) > _LONGEST_REASON:
        raise SettingError(f"--reason is too long; the limit is {_LONGEST_REASON} characters")
    from reactor.store.facts import CLUSTER, Pause

    now = time.time()
    until = now + (seconds or math.inf)
    wanted = Pause(
        key=CLUSTER, since=now, until=until, is_optional=optional, reason=printable(reason)
    )
    return _set_pause(asker, wanted, output)


@click.command(cls=OwnFlagsFirst)
@output
@asking()
def resume(asker: Asker, output: str) -> int:
    """End the pause of the whole cluster."""
    return _set_pause(asker, None, output)


def _set_pause(asker: Asker, wanted: "Pause | None", output: str) -> int:
    from reactor.kube.noticeboard import find_installation
    from reactor.operations.service import set_pause

    async def job(client: "Client") -> Result:
        return await set_pause(client, await find_installation(client, asker.lease), wanted)

    return asker.show(job, output, "pause")


@click.command(cls=OwnFlagsFirst)
@click.option("--wait", default="2m", metavar="DURATION", help="When to give up.  [default: 2m]")
@click.option(
    "--hold",
    default="0s",
    metavar="DURATION",
    help="Keep a running service standing by for this long afterwards.",
)
@output
@asking(takes=LEAVING_NODES | {"namespace", "watch_timeout"})
def release(asker: Asker, wait: str, hold: str, output: str) -> int:
    """End every move and remove every mark and managed budget, before an uninstall."""
    try:
        seconds = parse_duration(wait), parse_duration(hold)
    except ValueError as error:
        raise SettingError(f"--wait or --hold: {error}") from None
    from reactor.operations.release import release

    async def job(client: "Client") -> Result:
        settings = asker.policy.for_the_rules(asker.notices)
        return await release(client, settings, asker.lease, *seconds) | {"cluster": client.host}

    return asker.show(job, output, "release")
