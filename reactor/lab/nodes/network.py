"""One bridge, a network namespace for each worker, and routes to every node's pods.

Node 1 is the control plane's. It has the enclosure's own network, so that the API server and the
lab reach a Service through its kube-proxy.
"""

from reactor.lab.nodes.commands import run

CONTROL = 1
PODS = "10.244.0.0/16"
SERVICES = "10.96.0.0/16"
API_SERVICE = "10.96.0.1"

_BRIDGE = "nodes"


def address(number: int) -> str:
    return f"10.0.0.{number}"


def pod_range(number: int) -> str:
    return f"10.244.{number}.0/24"


def entering(number: int) -> list[str]:
    """What to put before a command, to run it in that node's network."""
    return [] if number == CONTROL else ["nsenter", f"--net=/run/netns/node-{number}"]


def connect(numbers: range) -> None:
    _ip(CONTROL, f"link add {_BRIDGE} type bridge")
    for number in numbers:
        device = _BRIDGE if number == CONTROL else _plug_in(number)
        _ip(number, f"address add {address(number)}/24 dev {device}")
        _ip(number, f"link set {device} up")
        _ip(number, f"route add default dev {device}")  # a cluster IP needs a route to be rewritten
        for other in numbers:
            if other != number:
                _ip(number, f"route add {pod_range(other)} via {address(other)}")
        run(*entering(number), "sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")


def set_link(node: str, state: str) -> None:
    _ip(CONTROL, f"link set {node} {state}")


def _plug_in(number: int) -> str:
    name = f"node-{number}"
    _ip(CONTROL, f"netns add {name}")
    _ip(CONTROL, f"link add {name} type veth peer name eth0 netns {name}")
    _ip(CONTROL, f"link set {name} master {_BRIDGE} up")
    _ip(number, "link set lo up")
    return "eth0"


def _ip(number: int, words: str) -> None:
    run(*entering(number), "ip", *words.split())
