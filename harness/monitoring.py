"""The real Prometheus, promtool and Alertmanager, from Debian's packages, and a receiver."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from reactor.lab.processes import LOOPBACK, free_port, is_listening
from reactor.lab.programs import installed

# Older releases of Debian have promtool in the package of Prometheus.
_PACKAGES = ("prometheus", "prometheus-alertmanager", "promtool")


def _unpack_from_debian(folder):
    """With package lists of its own, so that it needs no root and installs no service."""
    (folder / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}/cache"]
    subprocess.run([*apt, "update"], check=True, capture_output=True)
    for package in _PACKAGES:
        download = [*apt, "download", package]
        subprocess.run(download, cwd=folder, capture_output=True, check=package != "promtool")
    for file in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", file, folder], check=True)
        file.unlink()
    shutil.rmtree(folder / "lists")


def monitoring_program(name):
    return str(installed("monitoring", _unpack_from_debian) / "usr" / "bin" / name)


def _with_its_data_files(name):
    """Debian's Alertmanager looks only in /usr/share, so it gets a mount namespace of its own."""
    program = monitoring_program(name)
    script = 'mount --bind "$1" /usr/share && shift && exec "$@"'
    files = str(Path(program).parent.parent / "share")
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", files, program]


class Receiver(ThreadingHTTPServer):
    """Keeps the labels of each firing alert that it is sent, with the path that it came to."""

    def __init__(self):
        self.alerts = []
        super().__init__((LOOPBACK, free_port()), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        firing = (alert for alert in body["alerts"] if alert["status"] == "firing")
        self.server.alerts += [(self.path, alert["labels"]) for alert in firing]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def start_alerting(world, target, rules, alertmanager_config):
    """Scrape the target as Kubernetes' service discovery does, which adds a label `namespace`."""
    folder, ports = world.lab.folder / f"{world.namespace}-monitoring", (free_port(), free_port())
    folder.mkdir()
    alertmanager, prometheus = (f"{LOOPBACK}:{port}" for port in ports)
    targets = [{"targets": [target], "labels": {"namespace": "reactor"}}]
    prometheus_config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [{"job_name": "reactor", "static_configs": targets}],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
    }
    commands = {
        "prometheus-alertmanager": (
            alertmanager_config,
            [f"--web.listen-address={alertmanager}", f"--storage.path={folder}/alerts"],
            ["--cluster.listen-address="],
        ),
        "prometheus": (
            prometheus_config,
            [f"--web.listen-address={prometheus}", f"--storage.tsdb.path={folder}/series"],
            [],
        ),
    }
    for port, (name, (config, flags, more)) in zip(ports, commands.items(), strict=True):
        (folder / f"{name}.json").write_text(json.dumps(config))
        command = [
            *_with_its_data_files(name),
            f"--config.file={folder}/{name}.json",
            *flags,
            *more,
        ]
        process = world.lab.spawn(f"{name}-{world.namespace}", command)
        world.cleanups.append(process.kill)
        process.wait_until(partial(is_listening, port))
