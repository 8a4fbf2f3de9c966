"""The cluster of docker-compose.yml: the lab's control plane and two simulated nodes.

`python -m reactor.lab.compose_cluster install FOLDER` copies the programs that it needs into a
folder, while the Dockerfile builds its image. `python -m reactor.lab.compose_cluster serve FOLDER`
is that image's command. It puts a kubeconfig and the webhook's files into a folder that the other
containers share. Every start makes a new, empty cluster.
"""

import secrets
import shutil
import socket
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from reactor.lab import manifests
from reactor.lab.api import Feed
from reactor.lab.certificates import Authority
from reactor.lab.control_plane import ControlPlane
from reactor.lab.kubelets import Kubelets
from reactor.lab.lab import interrupt_on_signals
from reactor.lab.programs import program, say
from reactor.lab.webhook import webhook_configuration

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
_NODES = ("node-a", "node-b")
_WEBHOOK_HOST, _WEBHOOK_PORT = "reactor", 8443  # as docker-compose.yml has them
_FOLDER = click.Path(file_okay=False, path_type=Path)


class _ContainerControlPlane(ControlPlane):
    """Its API server listens on the container's address, and its programs are on the PATH."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.address = socket.gethostbyname(socket.gethostname())
        super().__init__(folder, Authority(folder), stack)

    def _program(self, name: str) -> str:
        return name


@click.group()
def main() -> None:
    """Build and run the cluster of the Compose stack."""


@main.command()
@click.argument("folder", type=_FOLDER)
def install(folder: Path) -> None:
    """Copy the control plane's programs and kubectl into FOLDER."""
    for name in PROGRAMS:
        shutil.copy(program(name), folder)


@main.command()
@click.argument("shared", type=_FOLDER)
def serve(shared: Path) -> None:
    """Run the cluster until a signal ends it, and leave its credentials in SHARED."""
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        interrupt_on_signals(stack)
        plane = _ContainerControlPlane(
            Path(stack.enter_context(tempfile.TemporaryDirectory())), stack
        )
        plane.start()
        stopped = threading.Event()
        stack.callback(stopped.set)
        kubelets = Kubelets(plane.api)
        pod_changes = Feed(plane.api, "Pod", stopped)
        pod_changes.subscribers.append(kubelets.see)
        for name in _NODES:
            plane.api.create(manifests.node(name))
        _register_webhook(plane, shared)
        # This comes last, since the container counts as healthy once its kubeconfig works.
        _share_kubeconfig(plane, shared)
        say(f"The API server is at {plane.url}, with the nodes {' and '.join(_NODES)}.")
        stopped.wait()  # until a signal raises KeyboardInterrupt


def _register_webhook(plane: ControlPlane, shared: Path) -> None:
    certificate, key = plane.authority.issue("webhook", host=_WEBHOOK_HOST)
    shutil.copyfile(certificate, shared / "webhook.crt")
    shutil.copyfile(key, shared / "webhook.key")
    token = secrets.token_hex(16)
    (shared / "webhook.token").write_text(token)
    url = f"https://{_WEBHOOK_HOST}:{_WEBHOOK_PORT}/evictions/{token}"
    plane.api.create(webhook_configuration("reactor", url, plane.authority))


def _share_kubeconfig(plane: ControlPlane, shared: Path) -> None:
    """Write a kubeconfig with the CA embedded, since other containers cannot read the CA's file."""
    flattened = plane.run("kubectl", "config", "view", "--raw", "--flatten")
    flattened.check_returncode()
    (shared / "config").write_text(flattened.stdout)


if __name__ == "__main__":
    main()
