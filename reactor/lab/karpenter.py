"""The real Karpenter with its kwok provider, which simulates a cloud by making Node objects."""

from collections import Counter
from contextlib import suppress

from reactor.lab.api import ApiRefusalError, Json, path_of
from reactor.lab.isolation import is_isolated
from reactor.lab.lab import Lab
from reactor.lab.processes import free_port, is_listening
from reactor.lab.programs import LabError, karpenter_folder

POOL = "karpenter.sh/nodepool"
FOUR_CPUS = "c-4x-amd64-linux"
LAUNCH = 20.0  # seconds from a NodeClaim to its node

_CLASS_GROUP = "karpenter.kwok.sh"


class Karpenter:
    def __init__(self, lab: Lab) -> None:
        if not is_isolated():
            raise LabError("Karpenter listens on every interface; use make test-karpenter")
        self._lab, folder, plane = lab, karpenter_folder(), lab.control_plane
        self.launched: Counter[str] = Counter()  # NodeClaims, by pool
        plane.install_crds(folder / "crds")
        lab.feed("Node").subscribers.append(self._see_node)
        lab.feed("NodeClaim").subscribers.append(self._see_claim)
        health = free_port()
        flags = [f"--metrics-port={free_port()}", f"--health-probe-port={health}"]
        self.process = lab.spawn(
            "karpenter",
            [str(folder / "kwok"), "--disable-leader-election", *flags],
            {"KUBECONFIG": str(plane.kubeconfig)},
        )
        self.process.wait_until(lambda: is_listening(health))

    def add_pool(
        self,
        name: str,
        types: tuple[str, ...] = (FOUR_CPUS,),
        template: Json | None = None,
        capacity_type: str = "on-demand",
        **disruption: object,
    ) -> None:
        """Its nodes launch at once until `slow_down` is called, so that a stage is quickly set."""
        metadata, api = {"name": name}, self._lab.api
        version = f"{_CLASS_GROUP}/v1alpha1"
        api.create({"apiVersion": version, "kind": "KWOKNodeClass", "metadata": metadata})
        required = {
            "node.kubernetes.io/instance-type": list(types),
            "karpenter.sh/capacity-type": [capacity_type],
        }
        spec = {
            "nodeClassRef": {"group": _CLASS_GROUP, "kind": "KWOKNodeClass", "name": name},
            "requirements": [
                {"key": key, "operator": "In", "values": values} for key, values in required.items()
            ],
            **(template or {}),
        }
        pool = {"template": {"spec": spec}, "disruption": {"consolidateAfter": "0s", **disruption}}
        api.create({"kind": "NodePool", "metadata": metadata, "spec": pool})

    def slow_down(self, pool: str, launch: float = LAUNCH) -> None:
        """From now on a launch takes its time, and is counted."""
        path = path_of("KWOKNodeClass", "", pool, f"{_CLASS_GROUP}/v1alpha1")
        delay = {"spec": {"nodeRegistrationDelay": f"{launch:g}s"}}
        self._lab.api.call("PATCH", path, delay, "application/merge-patch+json")
        self.launched[pool] = 0

    def change(self, pool: str, **spec: Json) -> None:
        self._lab.api.patch("NodePool", "", pool, {"spec": spec})

    def drift(self, pool: str) -> None:
        self.change(pool, template={"metadata": {"labels": {"lab/generation": "next"}}})

    def claims(self, pool: str) -> list[Json]:
        return self._of_pool("NodeClaim", pool)

    def nodes(self, pool: str) -> list[str]:
        return sorted(node["metadata"]["name"] for node in self._of_pool("Node", pool))

    def _of_pool(self, kind: str, pool: str) -> list[Json]:
        items = self._lab.api.list(kind)
        return [item for item in items if item["metadata"].get("labels", {}).get(POOL) == pool]

    def _see_claim(self, change: str, claim: Json) -> None:
        if change == "ADDED":
            self.launched[claim["metadata"]["labels"][POOL]] += 1

    def _see_node(self, change: str, node: Json) -> None:
        if change == "ADDED" and not node["status"].get("conditions"):
            path = f"{path_of('Node', '', node['metadata']['name'])}/status"
            ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
            with suppress(ApiRefusalError):
                self._lab.api.call("PATCH", path, ready, "application/strategic-merge-patch+json")
