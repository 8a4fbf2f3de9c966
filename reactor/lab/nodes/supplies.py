"""What the real nodes need from the machine and from the network, which they cannot reach."""

import hashlib
import os
import platform
import shutil
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path

from reactor.lab.nodes.commands import run
from reactor.lab.programs import LabError, installed, java, kafka_jars, program, say

CLONE = Path(__file__).parents[3]
SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NETWORK_PLUGINS = Path("/usr/lib/cni")

_DEBIAN_PACKAGES = {
    "buildah": "buildah",
    "containerd": "containerd",
    "ip": "iproute2",
    "iptables": "iptables",
    "mmdebstrap": "mmdebstrap",
    "newuidmap": "uidmap",
    "runc": "runc",
    "unshare": "util-linux",
    str(NETWORK_PLUGINS / "bridge"): "containernetworking-plugins",
}
_PLATFORMS = ("manylinux2014", "manylinux_2_24", "manylinux_2_28", "manylinux_2_34")


def gather() -> None:
    """Installs into the lab's cache what needs no root, and names what does."""
    if not (CLONE / "Dockerfile").exists():
        raise LabError("real nodes run the Dockerfile and the chart; start them from a clone")
    require_packages(_DEBIAN_PACKAGES, "real nodes")
    for name in ("etcd", "kubelet", "kubectl", "helm", "jaeger-all-in-one", "traefik"):
        program(name)
    java()
    kafka_jars()
    base_system()
    wheels()


def require_packages(packages_by_tool: Mapping[str, str], needed_by: str) -> None:
    """Raise an error that names the Debian packages of the tools that are missing."""
    missing = [
        package
        for tool, package in packages_by_tool.items()
        if not shutil.which(tool, path=SEARCH_PATH)
    ]
    if missing:
        raise LabError(
            f"{needed_by} need packages that only root can install; on Debian, run "
            f"apt-get install --no-install-recommends {' '.join(missing)}"
        )


def base_system() -> Path:
    """Debian with Python 3.11, as an archive. It stands in for the Dockerfile's base image."""
    return installed("debian-bookworm-python", _install_base_system) / "system.tar"


def wheels() -> Path:
    """Everything that the Dockerfile has pip install."""
    pins = "\n".join([*_requirements(), (CLONE / "constraints.txt").read_text()])
    return installed(f"wheels-{hashlib.sha256(pins.encode()).hexdigest()[:12]}", _download_wheels)


def _requirements() -> list[str]:
    file = tomllib.loads((CLONE / "pyproject.toml").read_text())
    project, building = file["project"], file["build-system"]["requires"]
    extras = project["optional-dependencies"]
    return [*building, *project["dependencies"], *extras["msk"], *extras["lab"]]


def _install_base_system(folder: Path) -> None:
    say("  that takes a few minutes")
    run(
        "mmdebstrap",
        "--variant=essential",
        "--include=python3,python3-venv,ca-certificates",
        "--dpkgopt=path-exclude=/usr/share/doc/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        "--skip=output/dev",  # a user namespace cannot unpack device files
        "bookworm",
        folder / "system.tar",
        environment=os.environ | {"PATH": SEARCH_PATH},
    )


def _download_wheels(folder: Path) -> None:
    run(
        *(sys.executable, "-m", "pip", "download", f"--dest={folder}"),
        f"--constraint={CLONE / 'constraints.txt'}",
        "--only-binary=:all:",
        "--python-version=3.11",
        *(f"--platform={name}_{platform.machine()}" for name in _PLATFORMS),
        *_requirements(),
        environment=os.environ,  # with the user's proxy, which the lab otherwise hides
    )


if __name__ == "__main__":
    try:
        gather()
    except LabError as problem:
        sys.exit(f"reactor: {problem}")
