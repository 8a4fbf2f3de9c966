"""The whole lab with real nodes, as a context manager."""

import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from reactor import __version__
from reactor.lab.api import Feed
from reactor.lab.certificates import Authority
from reactor.lab.history import History
from reactor.lab.nodes import network
from reactor.lab.nodes.control_plane import FullControlPlane
from reactor.lab.nodes.enclosure import is_enclosed
from reactor.lab.nodes.images import REPOSITORY, build_images
from reactor.lab.nodes.node import Node
from reactor.lab.nodes.supplies import CLONE
from reactor.lab.programs import LabError

RELEASE = "reactor"  # and its namespace
WORKERS = 3


class Cluster:
    def __init__(self, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="")))
        numbers = range(network.CONTROL, network.CONTROL + 1 + WORKERS)
        network.connect(numbers)
        self.control_plane = FullControlPlane(self.folder, Authority(self.folder), stack)
        self.control_plane.start()
        self.api = self.control_plane.api
        self.nodes = [Node(one, self.folder, self.control_plane.kubeconfig) for one in numbers]
        self.workers = self.nodes[1:]
        for node in self.nodes:
            stack.callback(node.process.kill)
        self.add_image(CLONE, __version__)

        self.history, stopped = History(), threading.Event()
        stack.callback(stopped.set)
        Feed(self.api, "Pod", stopped).subscribers.append(self.history.see_pod)
        for kind in ("Deployment", "StatefulSet"):
            Feed(self.api, kind, stopped).subscribers.append(self.history.see_workload)

    def add_image(self, source: Path, tag: str) -> None:
        images = build_images(self.folder, source, tag)
        for node in self.nodes:
            self.wait_until_ready(node)
        for image in images:
            for node in self.workers:
                node.load(image)
            image.unlink()

    def install_chart(self, *arguments: str, source: Path = CLONE) -> None:
        """Or upgrade it. The arguments are Helm's."""
        chart = str(source / "helm" / "reactor")
        image = f"--set=image.repository={REPOSITORY},image.pullPolicy=Never"
        place = (f"--namespace={RELEASE}", "--create-namespace")
        self.helm("upgrade", "--install", RELEASE, chart, *place, image, "--wait", *arguments)

    @contextmanager
    def cut_off(self, name: str) -> Iterator[None]:
        """The node falls silent, as a spot node does: nothing is closed, and nobody is told."""
        network.set_link(name, "down")
        try:
            yield
        finally:
            network.set_link(name, "up")
            self.wait_until_ready(next(node for node in self.workers if node.name == name))

    def helm(self, *arguments: str) -> str:
        return _output(self.control_plane.run("helm", *arguments))

    def kubectl(self, *arguments: str) -> str:
        return _output(self.control_plane.run("kubectl", *arguments))

    def wait_until_ready(self, node: Node) -> None:
        def is_ready() -> bool:
            return any(
                (item["metadata"]["name"], one["type"], one["status"])
                == (node.name, "Ready", "True")
                for item in self.api.list("Node")
                for one in item["status"].get("conditions", ())
            )

        node.process.wait_until(is_ready)


def _output(result: subprocess.CompletedProcess[str]) -> str:
    if result.returncode:
        said = " ".join((result.stdout + result.stderr).split())[-600:]
        raise LabError(f"{Path(result.args[0]).name} failed: {said}")
    return result.stdout


@contextmanager
def open_cluster() -> Iterator[Cluster]:
    """Once in each enclosure, whose network it takes."""
    if not is_enclosed():
        raise LabError("real nodes run only in their own namespaces; use make test-nodes")
    with ExitStack() as stack:
        yield Cluster(stack)
