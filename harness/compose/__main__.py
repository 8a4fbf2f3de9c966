"""Gathers what the Compose stack needs from the network, before the enclosure cuts that off."""

import sys

from harness.compose.stand_ins import busybox
from harness.current_jaeger import current_jaeger
from reactor.lab.nodes.supplies import require_packages
from reactor.lab.programs import LabError, kafka_tool_jars, program

DEBIAN_PACKAGES = {
    "podman": "podman",
    "catatonit": "catatonit",
    "crun": "crun",
    "/usr/lib/podman/netavark": "netavark",
    "/usr/lib/podman/aardvark-dns": "aardvark-dns",
}

try:
    require_packages(DEBIAN_PACKAGES, "the Compose stack's tests")
    program("docker-compose")
    program("java")
    kafka_tool_jars()
    current_jaeger()
    busybox()
except LabError as problem:
    sys.exit(f"reactor: {problem}")
