"""Argo CD's application controller and repo server, with Redis and a Git repository on disk."""

import base64
import json
import os
import secrets
import subprocess

from harness.neighbours.folder import ARGO_CD
from reactor.lab.api import path_of
from reactor.lab.processes import LOOPBACK, clean_environment, free_port, is_listening

_NAMESPACE = "argocd"
_VERSION = "argoproj.io/v1alpha1"
_REFRESH = "argocd.argoproj.io/refresh"


class ArgoCd:
    def __init__(self, lab):
        self._lab, self._home = lab, lab.folder / "argo-cd"
        self._home.mkdir()
        self._configure()
        redis, repositories, metrics = free_port(), free_port(), free_port()
        command = [str(ARGO_CD.folder / "redis-server"), "--bind", LOOPBACK, "--port", str(redis)]
        lab.spawn("redis", [*command, "--save", ""]).wait_until(lambda: is_listening(redis))
        self._start(
            "argocd-repo-server",
            f"--redis={LOOPBACK}:{redis}",
            f"--address={LOOPBACK}",
            f"--port={repositories}",
            f"--metrics-address={LOOPBACK}",
            f"--metrics-port={free_port()}",
        ).wait_until(lambda: is_listening(repositories))
        self.process = self._start(
            "argocd-application-controller",
            f"--redis={LOOPBACK}:{redis}",
            f"--repo-server={LOOPBACK}:{repositories}",
            f"--metrics-port={metrics}",
            f"--kubeconfig={lab.control_plane.kubeconfig}",
            f"--namespace={_NAMESPACE}",
        )
        self.process.wait_until(lambda: is_listening(metrics))

    def deliver(self, world, items):
        """Has Argo CD apply these manifests, and put back whatever then differs from them."""
        repository = self._commit(world.namespace, items)
        spec = {
            "project": "default",
            "source": {"repoURL": repository.as_uri(), "path": ".", "targetRevision": "HEAD"},
            "destination": {"server": self._lab.control_plane.url, "namespace": world.namespace},
            "syncPolicy": {"automated": {"selfHeal": True, "prune": True}},
        }
        self._create("Application", world.namespace, apiVersion=_VERSION, spec=spec)
        world.cleanups.append(lambda: world.api.call("DELETE", _path(world)))
        self.expect_synced(world)

    def expect_synced(self, world):
        """By a comparison that starts after this call."""
        asking = {"metadata": {"annotations": {_REFRESH: "normal"}}}
        world.api.call("PATCH", _path(world), asking, "application/merge-patch+json")

        def is_synced():
            application = world.api.call("GET", _path(world))
            busy = _REFRESH in application["metadata"].get("annotations", {})
            busy |= "operation" in application
            return not busy and application["status"]["sync"]["status"] == "Synced"

        world.until(is_synced, "Argo CD to report the Application Synced")

    def _start(self, name, *flags):
        environment = {
            "ARGOCD_BINARY_NAME": name,
            "ARGOCD_ASK_PASS_SOCK": str(self._home / "ask-pass.sock"),
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_PLUGINSOCKFILEPATH": str(self._home),
            "HOME": str(self._home),
            "TMPDIR": str(self._home),
            "PATH": f"{ARGO_CD.folder}{os.pathsep}{os.environ['PATH']}",  # for its Git wrapper
        }
        return self._lab.spawn(name, [ARGO_CD.program, *flags], environment)

    def _configure(self):
        plane, part = self._lab.control_plane, {"app.kubernetes.io/part-of": "argocd"}
        self._lab.api.create({"kind": "Namespace", "metadata": {"name": _NAMESPACE}})
        self._create("ConfigMap", "argocd-cm", part)
        key = {"server.secretkey": secrets.token_hex(16)}
        self._create("Secret", "argocd-secret", part, stringData=key)
        authority = base64.b64encode(plane.authority.certificate.read_bytes()).decode()
        access = {"bearerToken": plane.tokens["admin"], "tlsClientConfig": {"caData": authority}}
        cluster = {"name": "lab", "server": plane.url, "config": json.dumps(access)}
        labels = {"argocd.argoproj.io/secret-type": "cluster"}
        self._create("Secret", "lab", labels, stringData=cluster)
        anything = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
        self._create("AppProject", "default", apiVersion=_VERSION, spec=anything)

    def _create(self, kind, name, labels=None, **fields):
        metadata = {"name": name, "namespace": _NAMESPACE, "labels": labels or {}}
        self._lab.api.create({"kind": kind, "metadata": metadata, **fields})

    def _commit(self, name, items):
        repository = self._home / name
        repository.mkdir()
        for item in items:
            (repository / f"{item['kind']}.json").write_text(json.dumps(item))
        git = ["git", "-C", str(repository), "-c", "user.name=lab", "-c", "user.email=lab@invalid"]
        # Under a Git hook, GIT_DIR and its like would point these commands at another repository.
        inherited = clean_environment({"HOME": str(self._home), "XDG_CONFIG_HOME": ""})
        environment = {key: value for key, value in inherited.items() if not key.startswith("GIT_")}
        for arguments in (["init"], ["add", "."], ["commit", "--message=Deploy"]):
            subprocess.run([*git, *arguments], env=environment, check=True, capture_output=True)
        return repository


def _path(world):
    return path_of("Application", _NAMESPACE, world.namespace, _VERSION)
