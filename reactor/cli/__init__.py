"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

import sys

import click

from reactor import __version__
from reactor.cli import acting, cluster, demo, drill, messages, services
from reactor.cli.options import explain_unknown_flag
from reactor.config.options import SettingError
from reactor.model.errors import ReactorError
from reactor.model.text import printable


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="reactor %(version)s")
def reactor() -> None:
    """Move single-replica workloads off leaving Kubernetes nodes without downtime."""


@reactor.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a completion script: source <(reactor completion bash)."""
    from click.shell_completion import get_completion_class

    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(reactor, {}, "reactor", "_REACTOR_COMPLETE").source())


for _command in (
    services.run,
    services.bridge,
    drill.notify,
    messages.decode,
    cluster.survey,
    cluster.check,
    cluster.status,
    cluster.explain,
    cluster.history,
    acting.move,
    acting.pause,
    acting.resume,
    acting.release,
    demo.demo,
):
    reactor.add_command(_command)


def main() -> None:
    try:
        sys.exit(reactor(prog_name="reactor", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        sys.exit(2)
    except click.UsageError as error:
        better = explain_unknown_flag(error) if isinstance(error, click.NoSuchOption) else None
        _fail(better or f"{' '.join(error.format_message().split())} See --help.", 2)
    except ReactorError as error:
        _fail(str(error), 2 if isinstance(error, SettingError) else 1)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, code: int) -> None:
    click.echo(f"reactor: {printable(message, 2000)}", err=True)
    sys.exit(code)
