"""Gathers a snapshot from the caches. It reads only, and calls nothing outside the process."""

from dataclasses import replace

from reactor.controller.departures import Departures
from reactor.controller.holders import holders, why_no_consolidation
from reactor.core.backoff import backoff_of, holds_back
from reactor.core.nodes import NodeSnapshot, with_backoff
from reactor.core.refusals import refusals
from reactor.core.snapshot import Prospect, Snapshot
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Claim, Key, Namespace, Node, Pod, Selector, Workload
from reactor.model.policy import Policy, resolve
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff, Surge
from reactor.model.settings import Rules
from reactor.model.store import Cluster


class Observer:
    def __init__(self, cluster: Cluster, departures: Departures, rules: Rules) -> None:
        self._cluster, self._departures, self._rules = cluster, departures, rules
        # Back-offs that a node would not take. Without them a surge could never give up.
        self.unstored: dict[Key, tuple[str, Backoff]] = {}

    def policy(self, workload: Workload) -> Policy:
        rules, name = self._rules, workload.key.namespace
        if rules.releasing or not rules.serves(name):
            return rules.defaults
        namespace = self._cluster.get(Key("Namespace", "", name), Namespace)
        return resolve(rules.defaults, namespace.settings if namespace else (), workload.settings)

    def snapshot(self, workload: Workload, now: float) -> Snapshot:
        snapshot = self._facts(workload, now)
        if workload.surging:
            return replace(snapshot, fellow_offers=self._fellow_offers(workload))
        if not snapshot.policy.enabled:
            return snapshot
        prospects: dict[tuple[str, Cause], Prospect] = {
            (name, signal.cause): self.prospect(node, signal.cause, now)
            for name, node in snapshot.nodes.items()
            for signal in snapshot.signals_on(name)
            if signal.cause in (Cause.DRIFT, Cause.BLOCKED)
        }
        return replace(snapshot, prospects=prospects) if prospects else snapshot

    def node_snapshot(self, node: Node, fence_wanted: bool, now: float) -> NodeSnapshot:
        notices = self._departures.notices(node, now)
        matters = notices or node.marks.backoffs
        residents = self.opted_in_on(node) if matters else []
        return NodeSnapshot(
            node=node,
            notices=notices,
            heeded={cause for _, policy in residents for cause in policy.causes},
            residents={workload.uid for workload, _ in residents},
            surging={workload.uid for workload, _ in residents if workload.surging},
            leaving=any(s.cause is not Cause.BLOCKED for s in self._departures.due(node, now)),
            fence_wanted=fence_wanted,
        )

    def opted_in_on(self, node: Node) -> list[tuple[Workload, Policy]]:
        pairs = ((w, self.policy(w)) for w in self._cluster.workloads_on(node.name))
        return [(workload, policy) for workload, policy in pairs if policy.enabled]

    def prospect(self, node: Node, cause: Cause, now: float) -> Prospect:
        cluster = self._cluster
        claim = cluster.claim_of(node)
        if cause is Cause.DRIFT and claim and claim.has_grace_period:
            return Prospect()  # Karpenter will take the node in the end, whatever holds it
        found = list(holders(cluster, node, lambda pod: self.why_not(pod, cause, now), now))
        if stubborn := [str(h) for h in found if h.holds_now and not h.liftable]:
            message = f"A spare would not free node {node.name}: {'; '.join(stubborn[:3])}"
            return Prospect(Note(Reason.NODE_HELD, message))
        workloads = (cluster.workload_of(holder.pod) for holder in found if holder.pod)
        together = tuple(sorted({workload.key for workload in workloads if workload}))
        pointless = why_no_consolidation(cluster, node, now) if cause is Cause.BLOCKED else ""
        if cause is Cause.BLOCKED and len(together) > self._rules.max_paced_surges:
            pointless = f"its {len(together)} singletons are more than --max-paced-surges"
        if pointless:
            return Prospect(Note(Reason.OFFER_POINTLESS, f"No offer of {node.name}: {pointless}"))
        return Prospect(together=together)

    def why_not(self, pod: Pod, cause: Cause, now: float) -> str:
        """Why reactor would not surge for this pod's sake; empty if it would."""
        workload = self._cluster.workload_of(pod)
        if workload is None:
            return "it belongs to no workload that reactor can scale"
        s = self._facts(workload, now)
        node = s.nodes.get(pod.node)
        if not s.policy.enabled:
            return f"{workload.key} has not opted in"
        if workload.surging or node is None:
            return ""
        if cause not in s.policy.causes:
            return f"{workload.key} has reactor/on-{cause} off"
        if workload.replicas > s.policy.up_to_replicas:
            return f"{workload.key} has more replicas than reactor/up-to-replicas"
        if refusal := next(refusals(s, pod, now), None):
            return f"{refusal.reason}: {refusal.message}"
        if cause is Cause.BLOCKED and (len(s.budgets) > 1 or s.policy.method == "restart"):
            return "an offer cannot open its budget"
        backoff = backoff_of(node, workload.uid)
        return "it is backing off" if holds_back(backoff, Signal(cause, "", now), now) else ""

    def _facts(self, workload: Workload, now: float) -> Snapshot:
        cluster, namespace = self._cluster, workload.key.namespace
        policy = self.policy(workload)
        pods = tuple(pod for pod in cluster.pods_of(workload) if not pod.deleting)
        replica_sets = tuple(cluster.replica_sets_of(workload))
        names = {pod.node for pod in pods}
        for record in (workload.record, *(copy.record for copy in replica_sets)):
            if isinstance(record, Surge):
                names.update((record.node, *record.also_leaving))
        nodes = {name: node for name in names if (node := cluster.node(name))}
        name, backoff = self.unstored.get(workload.key, ("", None))
        if backoff and name in nodes:
            nodes[name] = replace(nodes[name], record=with_backoff(nodes[name], backoff))

        template = cluster.get(workload.template_from, Workload) or workload
        selector = workload.selector or template.selector
        label_sets = {id(pod.labels): pod.labels for pod in pods}.values() or [template.pod_labels]
        budgets = {
            b.key: b for labels in label_sets for b in cluster.budgets_for(namespace, labels)
        }
        claim_keys = {Key("PersistentVolumeClaim", namespace, c) for p in pods for c in p.claims}
        wants_budget = policy.pdb and not budgets and selector
        return Snapshot(
            workload=workload,
            policy=policy,
            rules=self._rules,
            pods=pods,
            nodes=nodes,
            signals={name: self._departures.due(node, now) for name, node in nodes.items()},
            replica_sets=replica_sets,
            autoscaler=cluster.autoscaler_of(workload.key),
            budgets=tuple(budgets.values()),
            managed_budget=cluster.budget_managed_for(workload),
            selector=selector,
            selector_is_covered=bool(wants_budget and self._is_covered(namespace, wants_budget)),
            claims=tuple(c for key in sorted(claim_keys) if (c := cluster.get(key, Claim))),
            quotas=tuple(cluster.quotas_in(namespace)),
        )

    def _is_covered(self, namespace: str, selector: Selector) -> bool:
        """A loose selector takes in other workloads' pods, which must not get a second budget."""
        return any(
            selector.matches(other.pod_labels)
            and self._cluster.budgets_for(namespace, other.pod_labels)
            for other in self._cluster.workloads_selected(namespace, selector)
        )

    def _fellow_offers(self, workload: Workload) -> tuple[Surge, ...]:
        own = workload.record
        if not isinstance(own, Surge) or own.cause is not Cause.BLOCKED:
            return ()
        others = (w.record for w in self._cluster.workloads_on(own.node) if w is not workload)
        return tuple(r for r in others if isinstance(r, Surge) and r.cause is Cause.BLOCKED)
