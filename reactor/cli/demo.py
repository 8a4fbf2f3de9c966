"""The demo command."""

import sys
from importlib.util import find_spec

import click

from reactor.config.options import SettingError
from reactor.model.errors import ReactorError

_LAB_MODULES = ("rattler", "confluent_kafka", "cryptography")


@click.command()
@click.option("--keep", is_flag=True, help="Leave the lab up, until Ctrl-C, and say where it is.")
@click.option(
    "--karpenter", is_flag=True, help="Show a consolidation and a drift beside the real Karpenter."
)
@click.option("--nodes", is_flag=True, help="Count the requests that a drain loses, on real nodes.")
def demo(keep: bool, karpenter: bool, nodes: bool) -> int:
    """Show the whole story on a local Kubernetes, Kafka and Jaeger. Exits 1 on a gap."""
    if sys.platform != "linux":
        raise ReactorError("the demo needs Linux; elsewhere, use docker compose (docs/install.md)")
    if not all(map(find_spec, _LAB_MODULES)):
        raise ReactorError("the demo needs the lab extra; in a clone, run pip install '.[lab]'")
    if nodes:
        if keep or karpenter:
            raise SettingError("--nodes cannot go with --keep or --karpenter")
        from reactor.lab.nodes.demo import run_nodes_demo

        return run_nodes_demo()
    if karpenter:
        if keep:
            raise SettingError("--keep cannot go with --karpenter, whose lab has no network")
        from reactor.lab.demo_karpenter import run_karpenter_demo

        return run_karpenter_demo()
    from reactor.lab.demo import run_demo

    return run_demo(keep)
