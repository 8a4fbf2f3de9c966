"""What the tests and benchmarks on real nodes ask of the cluster."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from harness.observer import marks_of
from reactor.lab.api import ApiRefusalError, path_of
from reactor.lab.kubelets import is_ready
from reactor.lab.nodes.cluster import RELEASE
from reactor.lab.processes import wait_for

AT_ONCE = 10


def inside(cluster, *command):
    return cluster.kubectl("exec", "-n", RELEASE, f"deploy/{RELEASE}", "--", *command)


def checked(cluster, shop):
    found = json.loads(inside(cluster, "reactor", "check", "-n", shop.namespace, "-o", "json"))
    return found["workloads"][0]


def replica_nodes(cluster):
    """The nodes of the leader and the standby, and the one that has neither."""

    def look():
        [lease] = cluster.api.list("Lease", RELEASE)
        holder, pods = lease["spec"].get("holderIdentity") or "", cluster.api.list("Pod", RELEASE)
        ready = {
            holder.startswith(pod["metadata"]["name"]): pod["spec"]["nodeName"]
            for pod in pods
            if is_ready(pod) and "bridge" not in pod["metadata"]["name"]
        }
        return len(set(ready.values())) == 2 and (ready[True], ready[False])

    leader, standby = wait_for(look, "a leader and a standby on two nodes", 120)
    [third] = {node.name for node in cluster.workers} - {leader, standby}
    return leader, standby, third


def rehearse_evictions(cluster, pod):
    """The statuses of dry runs that are sent at once, and the time that the slowest took."""
    metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
    path = f"{path_of('Pod', metadata['namespace'], metadata['name'])}/eviction?dryRun=All"

    def evict(_):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        try:
            cluster.api.call("POST", path, eviction)
        except ApiRefusalError as refusal:
            return refusal.status
        return 201

    began = time.monotonic()
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return list(threads.map(evict, range(AT_ONCE))), time.monotonic() - began


def marks(cluster, shop):
    kinds = ("Deployment", "ReplicaSet", "Pod")
    items = [item for kind in kinds for item in cluster.api.list(kind, shop.namespace)]
    return [mark for item in (*items, *cluster.api.list("Node")) for mark in marks_of(item)]


def event(cluster, shop, reason):
    def look():
        events = cluster.api.list("Event", shop.namespace)
        return next((one["message"] for one in events if one["reason"] == reason), None)

    return wait_for(look, f"the Event {reason}")
