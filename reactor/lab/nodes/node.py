"""One node: containerd, kube-proxy and a kubelet, with their own processes, mounts and name."""

import json
from pathlib import Path

from reactor.lab.api import Json
from reactor.lab.nodes import network
from reactor.lab.nodes.commands import run
from reactor.lab.nodes.enclosure import SCRATCH
from reactor.lab.nodes.images import PYTHON_IMAGE
from reactor.lab.nodes.supplies import NETWORK_PLUGINS
from reactor.lab.processes import Process
from reactor.lab.programs import program

REGISTRY = f"{network.address(network.CONTROL)}:5000"  # a test may serve images there
_UNSHARE = "unshare --mount --uts --ipc --pid --fork --kill-child --mount-proc"
_BOOT = f"""
cd "$FOLDER"
hostname "$NAME"
mkdir -p lib log .{SCRATCH}
mount --bind lib /var/lib
mount --bind log /var/log
mount --bind {SCRATCH} .{SCRATCH}
mount --rbind run /run
mount --make-rshared /
containerd --config="$FOLDER/containerd.toml" &
until ctr version > /dev/null 2>&1; do kill -0 $!; sleep 0.1; done
"$KUBELET" --config="$FOLDER/kubelet.json" --kubeconfig="$KUBECONFIG" --node-ip="$ADDRESS" &
"$PROXY" --config="$FOLDER/proxy.json" &
wait -n
"""
_CONTAINERD = f"""
version = 2
disabled_plugins = [
    "io.containerd.internal.v1.opt",
    "io.containerd.snapshotter.v1.aufs",
    "io.containerd.snapshotter.v1.btrfs",
    "io.containerd.snapshotter.v1.devmapper",
    "io.containerd.snapshotter.v1.zfs",
]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PYTHON_IMAGE}"
disable_apparmor = true
disable_cgroup = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{NETWORK_PLUGINS}"
conf_dir = "/var/lib/networks"

[plugins."io.containerd.grpc.v1.cri".registry.mirrors."{REGISTRY}"]
endpoint = ["http://{REGISTRY}"]
"""
_KUBELET: Json = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "featureGates": {"KubeletInUserNamespace": True},
    # It has no cgroups, and the machine's memory and disk are not its to manage.
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "resolvConf": "",
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    # Nothing outside the enclosure can reach it.
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
}
_CONTROL_TAINT = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}


class Node:
    def __init__(self, number: int, folder: Path, kubeconfig: Path) -> None:
        self.number = number
        self.name = "control" if number == network.CONTROL else f"node-{number}"
        self._folder = folder / self.name
        self._configure(kubeconfig)
        environment = {
            "FOLDER": str(self._folder),
            "NAME": self.name,
            "ADDRESS": network.address(number),
            "KUBECONFIG": str(kubeconfig),
            "KUBELET": program("kubelet"),
            "PROXY": program("kube-proxy"),
        }
        command = [*network.entering(number), *_UNSHARE.split(), "bash", "-ec", _BOOT]
        self.process = Process(command, folder / f"{self.name}.log", environment)

    def load(self, image: Path) -> None:
        socket = self._folder / "run" / "containerd" / "containerd.sock"
        run("ctr", f"--address={socket}", "--namespace=k8s.io", "images", "import", image)

    def _configure(self, kubeconfig: Path) -> None:
        taints = [_CONTROL_TAINT] if self.number == network.CONTROL else []
        proxy = {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": {"kubeconfig": str(kubeconfig)},
            "mode": "iptables",
            "clusterCIDR": network.PODS,
            # Each zero leaves alone a setting that belongs to the machine.
            "oomScoreAdj": 0,
            "conntrack": {
                "maxPerCore": 0,
                "tcpEstablishedTimeout": "0s",
                "tcpCloseWaitTimeout": "0s",
            },
        }
        bridge = {
            "type": "bridge",
            "isDefaultGateway": True,
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": network.pod_range(self.number)},
        }
        pods = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
        (self._folder / "lib" / "networks").mkdir(parents=True)
        for name, content in {
            "containerd.toml": _CONTAINERD,
            "kubelet.json": json.dumps(_KUBELET | {"registerWithTaints": taints}),
            "proxy.json": json.dumps(proxy),
            "lib/networks/pods.conflist": json.dumps(pods),
        }.items():
            (self._folder / name).write_text(content)
