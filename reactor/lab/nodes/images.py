"""Builds the project's Dockerfile with no registry, on a stand-in for its base image."""

import re
from pathlib import Path

from reactor.lab.nodes import supplies
from reactor.lab.nodes.commands import run

REPOSITORY = "localhost/reactor"
PYTHON_IMAGE = "localhost/lab-python:1"  # it sleeps, so it also serves as each pod's sandbox

PIP_CONFIG = "[global]\nno-index = true\nfind-links = /wheels\n"


def build_images(folder: Path, source: Path, tag: str) -> list[Path]:
    """Archives of `PYTHON_IMAGE` and of reactor's image."""
    image = f"{REPOSITORY}:{tag}"
    (folder / "pip.conf").write_text(PIP_CONFIG)
    container = _buildah("from", "scratch")
    _buildah("add", container, supplies.base_system(), "/")
    _buildah("copy", container, folder / "pip.conf", "/etc/pip.conf")
    _buildah("config", f"--env=PATH={supplies.SEARCH_PATH}", "--cmd=sleep infinity", container)
    _buildah("commit", "--rm", container, PYTHON_IMAGE)
    _buildah("tag", PYTHON_IMAGE, f"localhost/{base_image_of(source)}")
    wheels = f"--volume={supplies.wheels()}:/wheels:ro"
    _buildah("build", "--pull-never", wheels, f"--tag={image}", source)
    archives = {PYTHON_IMAGE: folder / "python.tar", image: folder / "reactor.tar"}
    for name, archive in archives.items():
        _buildah("push", name, f"docker-archive:{archive}:{name}")
    _buildah("rmi", "--all", "--force")  # its store is in memory
    return list(archives.values())


def base_image_of(source: Path) -> str:
    """Return the one image that the Dockerfile in this folder would pull."""
    dockerfile = (source / "Dockerfile").read_text()
    [base] = set(re.findall(r"^FROM (\S+:\S+)", dockerfile, re.MULTILINE))
    return str(base)


def _buildah(*arguments: str | Path) -> str:
    settings = {"BUILDAH_ISOLATION": "chroot"}
    return run("buildah", "--storage-driver=vfs", *arguments, environment=settings)
