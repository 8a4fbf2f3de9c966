"""The only way in which rules read the store. It notes what they read and which times matter.

A decision is run again when, and only when, one of those things changes or one of those times
comes. So a rule that has to run again at some time asks `has_passed`. Comparing with `now`
directly schedules nothing.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from reactor.model.karpenter import NodeClaim, NodePool
from reactor.model.limits import Budget, Quota
from reactor.model.names import CLUSTER_AUTOSCALER_STATUS
from reactor.model.networking import LoadBalancerRoute, NetworkPolicy, Service
from reactor.model.node_groups import ClusterAutoscalerStatus
from reactor.model.objects import (
    Autoscaler,
    Key,
    Namespace,
    Node,
    Object,
    Pod,
    ReplicaSet,
    Workload,
    namespace_key,
    node_key,
)
from reactor.model.placement import Labels, Selector
from reactor.model.policy import Policy, resolve
from reactor.model.records import MoveRecord
from reactor.model.settings import Settings
from reactor.model.storage import Claim, Volume
from reactor.store.facts import Disruption, MoveRequest, WriteFailure, write_failure_key
from reactor.store.store import Query, SomeFact, Store
from reactor.store.workload_state import WorkloadState

SomeObject = TypeVar("SomeObject", bound=Object)
Summary = TypeVar("Summary")


class View:
    """The store as one decision reads it, at the time `now`.

    Afterwards, `reads` has everything that the decision depends on, and `next_time` is the earliest
    time at which it could turn out differently with nothing else changed.
    """

    def __init__(self, store: Store, settings: Settings, now: float) -> None:
        self._store, self.settings, self.now = store, settings, now
        self.reads: set[Query] = set()
        self.next_time = math.inf
        # A cache for results that several workloads would work out alike from this view.
        self.scratch: dict[Query, Any] = {}

    def has_passed(self, time: float) -> bool:
        """Say whether that time has come. If not, have the decision run again when it does."""
        if self.now < time:
            self.next_time = min(self.next_time, time)
        return self.now >= time

    def cached(self, term: Query, work_out: Callable[["View"], Summary]) -> Summary:
        """Return the result of `work_out`, which all readers share until the term changes.

        It is for a costly summary that depends on this one term alone.
        """
        self.reads.add(term)
        if term not in self._store.summaries:
            self._store.summaries[term] = work_out(self.untracked())
        found: Summary = self._store.summaries[term]
        return found

    def untracked(self) -> "View":
        """Return a view of the same moment whose reads cause no decision to run again.

        It suits a summary whose many reads one term already stands for.
        """
        return View(self._store, self.settings, self.now)

    def room_changes(self) -> Sequence[str]:
        """Return the nodes whose room has changed since the shared `Room` was made, in order."""
        return self._store.room_changes

    # Facts

    def fact(self, kind: type[SomeFact], key: Key) -> SomeFact | None:
        """Return the fact of this class about that key, if there is one."""
        self.reads.add((kind, key))
        return self._store.table(kind).get(key)

    def facts(self, kind: type[SomeFact]) -> list[SomeFact]:
        """Return every fact of this class."""
        self.reads.add(kind)
        return list(self._store.table(kind).values())

    def move_requests_on(self, node: str) -> list[MoveRequest]:
        """Return the requests of the moves that are leaving this node."""
        return self._find(("requests on", node))

    def disruptions_of(self, workload: Workload) -> list[Disruption]:
        """Return the recent disruptions of the workload's pods, including pods that have gone."""
        return self._find(("disruptions of", workload.uid))

    def write_failure_of(self, target: Object, intent: str) -> WriteFailure | None:
        """Return the failure if the last such write failed, even if its wait has ended."""
        return self.fact(WriteFailure, write_failure_key(target, intent))

    def state_of(self, workload: Workload) -> WorkloadState:
        """Return what is remembered about the workload, which may be a blank state."""
        state = self.fact(WorkloadState, workload.key)
        if state and state.workload_uid in ("", workload.uid):
            return state
        return WorkloadState(key=workload.key, workload_uid=workload.uid)

    # Objects

    def get(self, key: Key | None, kind: type[SomeObject]) -> SomeObject | None:
        """Return the object with this key, or None if there is none of that class."""
        if key is None:
            return None
        self.reads.add(key)
        found = self._store.get(key)
        return found if isinstance(found, kind) else None

    def all(self, kind: type[SomeObject]) -> list[SomeObject]:
        """Return every object of this class. One class, such as `Workload`, can span kinds."""
        found: list[Any] = []
        for name in self._store.kinds():
            table = self._store.table(name)
            if isinstance(next(iter(table.values()), None), kind):
                self.reads.add(name)
                found += table.values()
        return found

    def count(self, kind: str) -> int:
        """Return how many objects of this kind there are."""
        self.reads.add(kind)
        return len(self._store.table(kind))

    def node(self, name: str) -> Node | None:
        return self.get(node_key(name), Node)

    def node_of_instance(self, instance: str) -> Node | None:
        """Return the node that runs on this cloud instance."""
        return next(iter(self._find(("node of", instance))), None)

    def node_of_claim(self, claim: NodeClaim) -> Node | None:
        """Return the node of a Karpenter NodeClaim, by its name or else by its instance."""
        return self.node(claim.node) or self.node_of_instance(claim.instance)

    def node_claim_of(self, node: Node) -> NodeClaim | None:
        """Return the node's Karpenter NodeClaim, if it has one."""
        claims = self._find(("claim of instance", node.instance))
        return next(iter(claims or self._find(("claim of", node.name))), None)

    def pool_of(self, node: Node) -> NodePool | None:
        """Return the node's Karpenter NodePool, if it has one."""
        return self.get(Key("NodePool", "", node.pool), NodePool)

    def pool_size(self, pool: str) -> int:
        """Return how many nodes the NodePool with this name has."""
        self.reads.add(("pool", pool))
        return len(self._store.find(("pool", pool)))

    def nodes_of_group(self, group: str) -> list[Node]:
        """Return the nodes of a NodePool or a cloud's node group."""
        return self._find(("group", group))

    def nodes_of_market(self, market: str) -> list[Node]:
        """Return the spot nodes of one instance type in one zone, or for ON_DEMAND all others."""
        return self._find(("market", market))

    def all_nodes_match_generation(self, node: Node) -> bool:
        """Say whether every node has this one's kubelet version, image and retiring label."""
        return len(self._store.find(("generation", node.generation))) == self.count("Node")

    def unschedulable_pods(self) -> list[Pod]:
        """Return the pods that fit on no node, except terminating ones and those of the reserve."""
        return [pod for pod in self._find("unschedulable") if not (pod.deleting or pod.is_reserve)]

    def reserves(self) -> list[Workload]:
        """Return the Deployments that run the chart's reserve."""
        return self._find("reserves")

    def reserve_pods(self) -> list[Pod]:
        """Return the pods of the chart's reserve, which keep room free for spares."""
        return [pod for pod in self._find("reserve") if not pod.deleting]

    def placeholders(self) -> list[Pod]:
        """Return the placeholders of all namespaces. No other list of pods includes them."""
        return self._find("placeholders")

    def placeholder(self, name: str) -> Pod | None:
        """Return this service's placeholder of that name, unless it has ended."""
        pod = self.get(Key("Pod", self.settings.placeholders.namespace, name), Pod)
        return pod if pod and pod.placeholder_for and not pod.deleting else None

    def fenced_nodes(self) -> list[Node]:
        """Return the nodes that have reactor's NoSchedule taint."""
        return self._find("fenced")

    def count_of_lost_nodes(self) -> int:
        """Return how many nodes are unreachable, or have been given up by the node controller."""
        self.reads.add("lost nodes")
        return len(self._store.find("lost nodes"))

    def is_dead(self, name: str) -> bool:
        """Say whether the node with this name is lost, or has been deleted."""
        node = self.node(name)
        return node.is_lost if node else self._store.has_seen_deletion_of(name)

    def disrupted_nodes(self) -> list[Node]:
        """Return the nodes that are not Ready, are being deleted, or are disrupted by Karpenter.

        A node can be in the list twice.
        """
        chosen = map(self.node_of_claim, self._find("disrupted claims"))
        return [*self._find("disrupted nodes"), *filter(None, chosen)]

    def pods_on(self, node: str) -> list[Pod]:
        """Return the pods on this node, except those that are terminating."""
        return [pod for pod in self._find(("pods on", node)) if not pod.deleting]

    def pods_in(self, namespace: str) -> list[Pod]:
        """Return the pods in this namespace, except those that are terminating."""
        return [pod for pod in self._find(("pods in", namespace)) if not pod.deleting]

    def pods_with_anti_affinity_to(self, namespace: str) -> list[Pod]:
        """Return the pods that have a required anti-affinity to pods of that namespace.

        Terminating pods and those of the reserve are left out.
        """
        found: list[Pod] = self._find(("repel in", namespace))
        return [pod for pod in found if not pod.deleting and not pod.is_reserve]

    def replica_sets_of(self, workload: Workload) -> list[ReplicaSet]:
        return self._find(("replica sets of", workload.uid))

    def pods_of(self, workload: Workload) -> list[Pod]:
        """Return the workload's pods in the order of their names, except terminating ones."""
        pods = (pod for uid in self._owner_uids(workload) for pod in self._find(("pods of", uid)))
        return sorted((pod for pod in pods if not pod.deleting), key=lambda pod: pod.name)

    def marked_objects_of(self, workload: Workload) -> list[Object]:
        """Return the workload's pods and ReplicaSets that reactor has written to.

        The PodDisruptionBudget that reactor has created for it, if any, is included.
        """
        return [
            item for uid in self._owner_uids(workload) for item in self._find(("marks under", uid))
        ]

    def workload_of(self, pod: Pod) -> Workload | None:
        """Return the workload that controls the pod, directly or through a ReplicaSet."""
        child = self.get(pod.owner, ReplicaSet) or pod
        workload = self.get(child.owner, Workload)
        return workload if workload and workload.uid == child.owner_uid else None

    def workloads_on(self, node: str) -> list[Workload]:
        """Return each workload that has a pod on this node."""
        found = filter(None, map(self.workload_of, self.pods_on(node)))
        return list({workload.key: workload for workload in found}.values())

    def candidates_for_selector(self, namespace: str, selector: Selector) -> list[Workload]:
        """Return the workloads whose pods the selector may match. The caller has to check each.

        Only the selector's first label is looked up. Workloads with no pod template of their own
        are always included.
        """
        if not selector.labels:
            return self._find(("workloads in", namespace))
        labelled = self._find(("labelled", namespace, selector.labels[0]))
        return labelled + self._find(("templateless", namespace))

    def moving_workloads(self) -> list[Workload]:
        """Return the workloads that have the label reactor/surging, or a pod with a record."""
        by_pod = filter(None, map(self.workload_of, self.pods_with_a_record()))
        return [*self._find("moving"), *(one for one in by_pod if not one.has_surging_label)]

    def pods_with_a_record(self) -> list[Pod]:
        """Return the pods that carry the record of their own move."""
        return self._find("pods with a record")

    def pods_with_record_of(self, workload: Key) -> list[Pod]:
        """Return the pods that carry the record of a move of this workload."""
        return self._find(("pods with the record of", workload))

    def record_of(self, workload: Workload) -> MoveRecord | None:
        """Return the record of the workload's running move, from it or from its old pod."""
        on_pods = (pod.record for pod in self.pods_with_record_of(workload.key))
        records = (workload.record if workload.has_surging_label else None, *on_pods)
        return next((one for one in records if isinstance(one, MoveRecord)), None)

    def is_moving(self, workload: Workload) -> bool:
        """Say whether a move of the workload is running, even if its record is damaged."""
        return workload.has_surging_label or bool(self.pods_with_record_of(workload.key))

    def pods_of_same_owner(self, pod: Pod) -> list[Pod]:
        """Return the pods of this pod's owner that are not terminating, or else just this pod."""
        return [one for one in self._find(("pods of", pod.owner_uid)) if not one.deleting] or [pod]

    def node_autoscalers(self) -> list[Workload]:
        """Return the workloads that run Cluster Autoscaler, which are known by their names."""
        return self._find("node autoscalers")

    def cluster_autoscaler_status(self) -> ClusterAutoscalerStatus | None:
        """Return what Cluster Autoscaler reports, from kube-system or from its own namespace."""
        namespaces = ("kube-system", *(one.key.namespace for one in self.node_autoscalers()))
        keys = (Key("ConfigMap", name, CLUSTER_AUTOSCALER_STATUS) for name in namespaces)
        return next(filter(None, (self.get(key, ClusterAutoscalerStatus) for key in keys)), None)

    def node_pools(self) -> list[NodePool]:
        self.reads.add("NodePool")
        return [
            pool for pool in self._store.table("NodePool").values() if isinstance(pool, NodePool)
        ]

    def selecting_on_template_hash(self, namespace: str) -> list[Budget | Service]:
        """Return the namespace's budgets and Services that select by pod-template-hash."""
        return self._find(("on hash in", namespace))

    def network_policies_for(self, namespace: str) -> list[NetworkPolicy]:
        """Return the NetworkPolicies that may select this namespace's pods, wherever they are."""
        terms = (("network policies in", name) for name in (namespace, ""))
        return [policy for term in terms for policy in self._find(term)]

    def routes_to(self, service: Service) -> list[LoadBalancerRoute]:
        """Return the objects that have a load balancer send traffic to the Service's pods."""
        return self._find(("routes to", service.key.namespace, service.name))

    def services_for(self, pod: Pod) -> list[Service]:
        """Return the Services that select the pod."""
        terms = (("sends to", pod.key.namespace, pair) for pair in pod.labels.items())
        candidates: list[Service] = [service for term in terms for service in self._find(term)]
        return [one for one in candidates if one.selector and one.selector.matches(pod.labels)]

    def autoscalers_of(self, workload: Key) -> list[Autoscaler]:
        """Return the HPAs and ScaledObjects that scale the workload."""
        return sorted(self._find(("scales", workload)), key=lambda autoscaler: autoscaler.key)

    def budgets_for(self, namespace: str, labels: Labels) -> list[Budget]:
        """Return the PodDisruptionBudgets that select a pod with these labels."""
        terms = (("selects", namespace, pair) for pair in (None, *labels.items()))
        candidates: list[Budget] = [budget for term in terms for budget in self._find(term)]
        matching = (one for one in candidates if one.selector and one.selector.matches(labels))
        return sorted(matching, key=lambda budget: budget.name)

    def volume_claim(self, pod: Pod, name: str) -> Claim | None:
        """Return the PersistentVolumeClaim with this name in the pod's namespace."""
        return self.get(Key("PersistentVolumeClaim", pod.key.namespace, name), Claim)

    def volume_of(self, claim: Claim) -> Volume | None:
        """Return the PersistentVolume that the claim is bound to."""
        return self.get(Key("PersistentVolume", "", claim.volume), Volume)

    def quotas_for(self, pod: Pod) -> list[Quota]:
        """Return the ResourceQuotas that a copy of the pod would count towards."""
        return [one for one in self._find(("quotas in", pod.key.namespace)) if one.counts(pod)]

    def policy_of(self, workload: Workload) -> Policy:
        """Return the policy that applies to the workload.

        Its labels are ignored if its namespace is not served, and during `reactor release`.
        """
        settings, name = self.settings, workload.key.namespace
        is_left_out = settings.releasing or not settings.serves(name)
        return settings.defaults if is_left_out else self.labelled_policy_of(workload)

    def labelled_policy_of(self, workload: Workload) -> Policy:
        """Return the policy that the labels ask for, whether or not this service heeds them."""
        settings, name = self.settings, workload.key.namespace
        namespace = self.get(namespace_key(name), Namespace)
        inherited = namespace.policy_labels if namespace else ()
        template = self.get(workload.template_from, Workload) or workload
        return resolve(
            settings.defaults, inherited, workload.policy_labels, template.template_policy
        )

    def opted_in_on(self, node: str) -> list[tuple[Workload, Policy]]:
        """Return each opted-in workload that has a pod on this node, with its policy."""
        pairs = ((workload, self.policy_of(workload)) for workload in self.workloads_on(node))
        return [(workload, policy) for workload, policy in pairs if policy.enabled]

    def _owner_uids(self, workload: Workload) -> list[str]:
        """Return the uids that can own the workload's pods: its own, and its ReplicaSets'."""
        return [workload.uid, *(replica_set.uid for replica_set in self.replica_sets_of(workload))]

    def _find(self, term: Query) -> list[Any]:
        self.reads.add(term)
        return list(self._store.find(term).values())
