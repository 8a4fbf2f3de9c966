"""etcd, the API server with RBAC, the controller manager and the scheduler."""

import json
import secrets
import subprocess
from contextlib import ExitStack
from pathlib import Path

from reactor.lab.api import Api, Json
from reactor.lab.certificates import Authority
from reactor.lab.processes import (
    LOOPBACK,
    Process,
    clean_environment,
    free_port,
    is_listening,
    wait_for,
)
from reactor.lab.programs import LabError, program

# No node-lifecycle controller and no TaintNodesByCondition, so nodes need no heartbeats.
_CONTROLLERS = (
    "deployment,replicaset,statefulset,job,disruption,horizontalpodautoscaling,"
    "resourcequota,garbagecollector,podgc,namespace,persistentvolume-binder,"
    "daemonset,taint-eviction-controller"  # the second needs an index that the first adds
)
_NO_ADMISSION = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection"
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["admin", "system:apiserver", "system:anonymous"]},
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete"]},
    ],
}


class ControlPlane:
    address = LOOPBACK  # of the API server
    other_addresses: tuple[str, ...] = ()  # at which its certificate is also good

    def __init__(self, folder: Path, authority: Authority, stack: ExitStack) -> None:
        self._folder, self.authority, self._stack = folder, authority, stack
        self.port = free_port()
        self.url = f"https://{self.address}:{self.port}"
        # Two all-powerful users, so that the audit log tells the service's writes from the lab's.
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", "reactor")}
        self.api = Api(self.url, authority.certificate, self.tokens["admin"])
        self.kubeconfig = self.write_kubeconfig("admin", {"token": self.tokens["admin"]})
        self.audit_log = folder / "audit.log"

    def start(self, controllers: bool = True) -> None:
        self.api_server = self._start_api_server(self._start_etcd())
        self._api_server_command = self.api_server.command
        self.api_server.wait_until(self.api.is_ready)
        if not controllers:
            return
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        common += ["--kube-api-qps=1000", "--kube-api-burst=2000"]
        self._start("kube-scheduler", *common)
        self.controller_manager = self._start(
            "kube-controller-manager",
            *common,
            *self._controller_flags(),
            f"--flex-volume-plugin-dir={self._folder}/volume-plugins",
        )
        self._controller_manager_command = self.controller_manager.command

    def restart_api_server(self, *flags: str) -> None:
        """Restart it with its usual flags and these."""
        self.api_server.kill()
        self.api_server.command = [*self._api_server_command, *flags]
        self.api_server.start()
        self.api_server.wait_until(self.api.is_ready)

    def restart_controller_manager(self, *flags: str) -> None:
        """Restart it with its usual flags and these, which win over them."""
        self.controller_manager.kill()
        self.controller_manager.command = [*self._controller_manager_command, *flags]
        self.controller_manager.start()

    def write_kubeconfig(self, name: str, user: Json, server: str = "") -> Path:
        cluster = {"server": server or self.url}
        if not server:
            cluster["certificate-authority"] = str(self.authority.certificate)
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name}}],
        }
        path = self._folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        path.chmod(0o600)
        return path

    def command(self, tool: str, *arguments: str) -> list[str]:
        """A kubectl or helm command line that can only reach this lab."""
        if tool == "kubectl":
            arguments = (f"--cache-dir={self._folder}/kubectl-cache", *arguments)
        return [self._program(tool), f"--kubeconfig={self.kubeconfig}", *arguments]

    def run(self, tool: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        home = {"HOME": str(self._folder), "XDG_CACHE_HOME": "", "XDG_CONFIG_HOME": ""}
        return subprocess.run(
            self.command(tool, *arguments),
            env=clean_environment(home),
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )

    def install_crds(self, folder: Path) -> None:
        result = self.run("kubectl", "apply", "--server-side", "-f", str(folder))
        if result.returncode:
            raise LabError(f"cannot install the CRDs in {folder}: {result.stderr[-300:]}")
        self.wait_for_crds()

    def wait_for_crds(self) -> None:
        """Not by `kubectl wait`, which fails on a CRD that has no conditions yet."""
        wait_for(
            lambda: all(map(_is_established, self.api.list("CustomResourceDefinition"))),
            "the CRDs to be established",
        )

    def _program(self, name: str) -> str:
        return program(name)

    def _api_server_flags(self) -> list[str]:
        return [
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--enable-aggregator-routing",  # or a webhook would have it dial a Service's cluster IP
            f"--disable-admission-plugins={_NO_ADMISSION}",
        ]

    def _controller_flags(self) -> list[str]:
        return [f"--controllers={_CONTROLLERS}", "--horizontal-pod-autoscaler-sync-period=1s"]

    def _start(self, name: str, *arguments: str) -> Process:
        environment = {"ETCD_UNSUPPORTED_ARCH": "arm64"} if name == "etcd" else None
        log = self._folder / f"{name}.log"
        process = Process([self._program(name), *arguments], log, environment)
        self._stack.callback(process.kill)
        return process

    def _start_etcd(self) -> str:
        port = free_port()
        clients, peers = f"http://{LOOPBACK}:{port}", f"http://{LOOPBACK}:{free_port()}"
        etcd = self._start(
            "etcd",
            f"--data-dir={self._folder}/etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        etcd.wait_until(lambda: is_listening(port))
        return clients

    def _start_api_server(self, etcd: str) -> Process:
        certificate, key = self.authority.issue("apiserver", self.address, *self.other_addresses)
        signer, signing_key = self.authority.issue("service-accounts")
        tokens, policy = self._folder / "tokens.csv", self._folder / "audit-policy.json"
        tokens.write_text("".join(f"{t},{u},{u},system:masters\n" for u, t in self.tokens.items()))
        policy.write_text(json.dumps(_AUDIT_POLICY))
        return self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--bind-address={self.address}",
            f"--advertise-address={self.address}",
            f"--secure-port={self.port}",
            *self._api_server_flags(),
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--allow-privileged=true",  # as real clusters do, for the charts that ask for it
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={signer}",
            f"--service-account-signing-key-file={signing_key}",
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self.audit_log}",
            "--audit-log-maxsize=10000",
        )


def _is_established(definition: Json) -> bool:
    conditions = definition["status"].get("conditions") or ()
    return any(one["type"] == "Established" and one["status"] == "True" for one in conditions)
