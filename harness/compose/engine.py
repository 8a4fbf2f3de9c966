"""Podman behind Docker's API, and the real docker-compose that talks to it."""

import json
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager

from reactor.lab.nodes.commands import run
from reactor.lab.nodes.enclosure import is_enclosed
from reactor.lab.nodes.supplies import CLONE
from reactor.lab.processes import Process, clean_environment
from reactor.lab.programs import LabError, program

# The enclosure may change no cgroup and no limit, and has no systemd.
CONTAINERS_CONF = """
[containers]
cgroups = "disabled"
default_sysctls = []
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "crun"
[network]
network_backend = "netavark"
network_config_dir = "{folder}/networks"
"""


class Engine:
    def __init__(self, folder):
        self.socket = folder / "podman.sock"
        settings = folder / "containers.conf"
        settings.write_text(CONTAINERS_CONF.format(folder=folder))
        self.environment = {
            "CONTAINERS_CONF": str(settings),
            "BUILDAH_ISOLATION": "chroot",
            "DOCKER_HOST": f"unix://{self.socket}",
            "DOCKER_BUILDKIT": "0",  # podman has only the classic builder's API
        }

    def compose(self, *arguments):
        return self.run(program("docker-compose"), *arguments)

    def podman(self, *arguments):
        return self.run("podman", *arguments)

    def run_health_checks(self, stopped):
        """Run each starting container's health check. Podman leaves this to systemd."""
        due = {}
        while not stopped.wait(1):
            starting = self.podman("ps", "--quiet", "--filter=health=starting").stdout.split()
            for container in starting:
                if time.monotonic() >= due.get(container, 0):
                    self.podman("healthcheck", "run", container)
                    for one in json.loads(self.podman("inspect", container).stdout or "[]"):
                        nanoseconds = one["Config"]["Healthcheck"]["Interval"]
                        due[container] = time.monotonic() + nanoseconds / 1e9

    def run(self, *command):
        return subprocess.run(
            command,
            cwd=CLONE,
            env=clean_environment(self.environment),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )


@contextmanager
def open_engine(folder):
    if not is_enclosed():
        raise LabError("podman runs only in namespaces of its own; use make test-compose")
    # crun does not start where it sees cgroups v1 and v2 together, and it needs neither here.
    run("mount", "-t", "tmpfs", "-o", "ro", "tmpfs", "/sys/fs/cgroup")
    engine, stopped = Engine(folder), threading.Event()
    with ExitStack() as stack:
        serve = ["podman", "system", "service", "--time=0", engine.environment["DOCKER_HOST"]]
        service = Process(serve, folder / "podman.log", engine.environment)
        stack.callback(service.kill)
        service.wait_until(engine.socket.exists)
        threading.Thread(target=engine.run_health_checks, args=(stopped,), daemon=True).start()
        stack.callback(stopped.set)
        yield engine
