"""Flux's kustomize-controller. The lab serves the archives that source-controller would."""

import hashlib
import io
import json
import secrets
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from harness.neighbours.folder import FLUX
from reactor.lab.api import path_of
from reactor.lab.kubelets import now_text
from reactor.lab.processes import LOOPBACK, free_port, is_listening

_SOURCES = "source.toolkit.fluxcd.io"
_PLURALS = {
    "GitRepository": "gitrepositories",
    "OCIRepository": "ocirepositories",
    "Bucket": "buckets",
    "ExternalArtifact": "externalartifacts",
}
_VERSION = "kustomize.toolkit.fluxcd.io/v1"
_INTERVAL = "2s"  # so that a sync falls into every move


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Flux:
    def __init__(self, lab):
        self._lab, self._archives = lab, lab.folder / "flux-archives"
        self._archives.mkdir()
        handler = partial(_QuietHandler, directory=self._archives)
        self._server = ThreadingHTTPServer((LOOPBACK, free_port()), handler)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self._define_sources()
        health = free_port()
        command = [
            FLUX.program,
            f"--metrics-addr={LOOPBACK}:{free_port()}",
            f"--health-addr={LOOPBACK}:{health}",
        ]
        environment = {"KUBECONFIG": str(lab.control_plane.kubeconfig), "TMPDIR": str(lab.folder)}
        self.process = lab.spawn("flux", command, environment)
        self.process.wait_until(lambda: is_listening(health))

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def deliver(self, world, items):
        """Has Flux apply these manifests, and put back whatever then differs from them."""
        name = world.namespace
        source = {
            "apiVersion": f"{_SOURCES}/v1",
            "kind": "GitRepository",
            "metadata": {"name": name},
            "spec": {"interval": "1h", "url": f"http://{LOOPBACK}/unused"},
            "status": {"artifact": self._publish(name, items)},
        }
        world.api.call("POST", f"/apis/{_SOURCES}/v1/namespaces/{name}/gitrepositories", source)
        reference = {"kind": "GitRepository", "name": name}
        spec = {"interval": _INTERVAL, "prune": False, "sourceRef": reference}
        world.create("Kustomization", name, apiVersion=_VERSION, spec=spec)
        world.cleanups.append(lambda: self._withdraw(world))
        self.expect_synced(world)

    def expect_synced(self, world):
        """By a sync that starts after this call."""
        request = secrets.token_hex(4)
        asking = {"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": request}}}
        world.api.call("PATCH", _path(world), asking, "application/merge-patch+json")

        def is_synced():
            status = world.api.call("GET", _path(world)).get("status", {})
            conditions = {one["type"]: one["status"] for one in status.get("conditions", ())}
            is_fresh = status.get("lastHandledReconcileAt") == request
            return is_fresh and conditions.get("Ready") == "True"

        world.until(is_synced, "Flux to report the Kustomization Ready")

    def _withdraw(self, world):
        def is_gone():
            listing = path_of("Kustomization", world.namespace, version=_VERSION)
            return not world.api.call("GET", listing)["items"]

        world.api.call("DELETE", _path(world))
        world.until(is_gone, "Flux to let go of the Kustomization")

    def _publish(self, name, items):
        file = self._archives / f"{name}.tar.gz"
        with tarfile.open(file, "w:gz") as archive:
            for item in items:
                content, entry = json.dumps(item).encode(), tarfile.TarInfo(f"{item['kind']}.yaml")
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        return {
            "path": file.name,
            "url": f"http://{LOOPBACK}:{self._server.server_port}/{file.name}",
            "digest": f"sha256:{digest}",
            "revision": f"main@sha1:{digest[:40]}",
            "lastUpdateTime": now_text(),
        }

    def _define_sources(self):
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        for kind, plural in _PLURALS.items():
            spec = {
                "group": _SOURCES,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
            }
            metadata = {"name": f"{plural}.{_SOURCES}"}
            self._lab.api.create(
                {"kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}
            )
        self._lab.control_plane.wait_for_crds()


def _path(world):
    return path_of("Kustomization", world.namespace, world.namespace, _VERSION)
