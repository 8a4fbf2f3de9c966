"""Tests the set-up, and says which workloads are protected."""

from collections.abc import Iterator

from reactor.config import KafkaSettings, LeaseSettings
from reactor.kafka.connection import find_partitions
from reactor.kinds.registry import BY_KIND, EVENT, LOAD_BALANCER_ROUTES, WATCHED
from reactor.kinds.resource import Json
from reactor.kube import access
from reactor.kube.errors import DeniedError
from reactor.kube.noticeboard import Installation
from reactor.model.errors import ReactorError
from reactor.model.names import STATUS_TAINT_PREFIX
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.operations.advice import advise, shared_node
from reactor.operations.look import (
    Look,
    Question,
    describe_gaps,
    describe_key,
    describe_method,
    describe_note,
    describe_timing,
    look_closely,
)
from reactor.operations.service import describe_service
from reactor.report.reporter import protection_status
from reactor.scheduling.node_autoscalers import fence_for, may_have_cluster_autoscaler
from reactor.store.facts import UnwatchedKind, kind_key
from reactor.workload.observe import take_snapshot

_OPT_IN = "reactor/enabled"
_OPTED_OUT = ((_OPT_IN, "false"),)
# What no look at the cluster can rule out.
_LIMITS = (
    "A pod that is deleted or preempted, and not evicted, passes both the webhook and budgets.",
    "A spare that finds no room, or never gets ready, ends in TimedOut.",
    "A client that dials a StatefulSet's pod by its own DNS name does not reach the spare.",
    "If no spare can be ready by a node's deadline, there is a gap.",
)


async def check(question: Question, kafka: KafkaSettings, lease: LeaseSettings) -> Json:
    client, found_at = question.client, question.installation.namespace
    setup, installed = [], []
    for resource in WATCHED:
        if resource.optional:
            continue
        if not resource.custom or await client.serves(resource):
            installed.append(resource)
        if resource.custom:
            found = client.api_version(resource) if resource in installed else "not installed"
            setup.append(_result(f"CRD {resource.kind}", True, found))

    reads_kafka = bool(kafka.kafka_brokers) or question.installation.reads_kafka
    rights = [
        *access.to_read(installed if reads_kafka else [*installed, EVENT]),
        *access.to_write(installed, question.scope or question.settings.namespaces),
        *await access.to_lead(
            client, lease.lease_namespace or found_at or client.namespace, lease.lease_name
        ),
    ]
    lacking = await access.missing(client, rights)
    detail = access.complaint(lacking) if lacking else f"all {len(rights)} that reactor needs"
    permissions = _result("Permissions", not lacking, detail)
    setup = [permissions, *await _check_kafka(kafka, question.installation), *setup]

    workloads: list[Json] = []
    blockers: list[Json] = []
    preamble = {"service": describe_service(question.installation), "unseen": []}
    try:
        look = await look_closely(question)
    except DeniedError as error:
        setup.append(_result("Workloads", False, str(error)))
    else:
        if not lacking:
            look = await look.after_dry_runs()
        preamble = look.preamble
        if look.is_confined:
            setup[0] = _result("Permissions", True, "not tested, since this is a team's account")
        setup.append(_check_webhook(look, lease.lease_namespace or found_at))
        setup += await _check_isolation(look)
        setup += _check_placeholders(look)
        setup += _check_node_autoscaler(look)
        broken = [kind for kind in look.caches.unwatched if BY_KIND[kind].plural not in look.unseen]
        setup += [_result(f"List {kind}", False, Reason.CANNOT_WATCH.fix) for kind in broken]
        workloads, blockers = [*_opted_in(look), *_unscalable(look)], list(_blockers(look))
    fine = all(item["ok"] for item in (*setup, *workloads))
    return {
        "ok": fine,
        **preamble,
        "setup": setup,
        "workloads": workloads,
        "notOptedIn": blockers,
        "limits": _LIMITS,
    }


def _result(name: str, ok: bool, detail: str) -> Json:
    return {"check": name, "ok": ok, "detail": detail}


def _check_webhook(look: Look, own_namespace: str | None) -> Json:
    missed = [
        name for name, found in look.reach.items() if found is False and name != own_namespace
    ]
    if not look.view.settings.has_webhook:
        is_unknown = None in look.reach.values()
        detail = "this account may not test it" if is_unknown else "none answers"
        return _result("Webhook", True, f"{detail}, so only budgets count as holds")
    if look.view.settings.dry_run:
        return _result("Webhook", True, "a dry run has none; the verdicts are those with it")
    if missed:
        return _result(
            "Webhook",
            False,
            f"the API server does not reach it for {', '.join(missed[:5])}; check the firewall "
            "between the control plane and its port, its certificate and its namespace selector",
        )
    tested = any(look.reach.values())
    return _result("Webhook", True, "the API server reaches it" if tested else "it was not tested")


async def _check_isolation(look: Look) -> list[Json]:
    """Return a row for each right that reactor lacks to shift traffic. It moves pods without."""
    question, rows = look.question, []
    rights = access.to_mark_unready(question.scope or question.settings.namespaces)
    may_mark = question.installation.may_mark_unready
    if may_mark is None and not look.is_confined and not question.settings.dry_run:
        may_mark = not await access.missing(question.client, rights)
    if may_mark is False:
        rows.append(
            "reactor may not patch pods/status, so a pod gets traffic until it stops; grant that "
            "with RBAC, as the Helm chart does"
        )
    routes = (
        one for one in LOAD_BALANCER_ROUTES if look.view.fact(UnwatchedKind, kind_key(one.kind))
    )
    if unseen := " and ".join(sorted({resource.plural for resource in routes})):
        rows.append(f"{unseen} cannot be listed, so a cloud's load balancer may go unnoticed")
    return [_result("Isolation", True, detail) for detail in rows]


def _check_placeholders(look: Look) -> list[Json]:
    if look.question.installation.may_create_placeholders is not False:
        return []
    detail = (
        "reactor may not create them, so a pod with no spare waits only for room that reactor can "
        "see; the chart grants that where the cluster has ValidatingAdmissionPolicies"
    )
    return [_result("Placeholders", True, detail)]


def _check_node_autoscaler(look: Look) -> list[Json]:
    view = look.view
    node = next((one for one in view.all(Node) if may_have_cluster_autoscaler(view, one)), None)
    if node is None:
        return []
    key = fence_for(view, node).key
    is_skipped = key.startswith(STATUS_TAINT_PREFIX)
    detail = f"it passes over reactor's taint, {key}"
    if not is_skipped:
        detail = (
            f"it may copy reactor's taint, {key}, into its template of a node group, and then add "
            "no node to that group; run reactor with --fence-taint auto"
        )
    return [_result("Cluster Autoscaler", is_skipped, detail)]


async def _check_kafka(settings: KafkaSettings, service: Installation) -> list[Json]:
    """Return what the service says of Kafka, and what this command finds if it has brokers."""
    rows = []
    if service.kafka_problem:
        rows = [_result("Kafka", False, f"the service cannot read it: {service.kafka_problem}")]
    if settings.kafka_brokers:
        return rows + await _try_kafka(settings)
    detail = "no brokers are set, so reactor watches Events itself"
    if service.reads_kafka:
        is_known = service.kafka_problem is not None
        detail = "the service reads it" if is_known else "not tested; give --kafka-brokers"
    return rows or [_result("Kafka", True, detail)]


async def _try_kafka(settings: KafkaSettings) -> list[Json]:
    try:
        topics, problems = await find_partitions(settings)
    except ReactorError as error:
        return [_result("Kafka", False, str(error))]
    return [
        _result("Kafka", True, ", ".join(settings.kafka_brokers)),
        *(_result("Topic", True, f"{t}, partitions: {len(p)}") for t, p in sorted(topics.items())),
        *(_result("Topic", False, problem) for problem in problems),
    ]


def _opted_in(look: Look) -> Iterator[Json]:
    for workload in look.workloads():
        decision, policy = look.decisions[workload.key], look.view.labelled_policy_of(workload)
        notes = tuple(dict.fromkeys((*decision.findings, *policy.problems)))
        if not policy.enabled and not notes:
            continue
        standing = protection_status(decision) if policy.enabled else Reason.NOT_OPTED_IN
        snapshot = take_snapshot(look.view, workload)
        protected = standing is Reason.PROTECTED
        # With reactor/method=recreate, the owner has accepted the gap.
        problems = [one for one in notes if not one.is_advice and one.reason is not Reason.NO_SPARE]
        timing = describe_timing(snapshot) | describe_gaps(snapshot, protected)
        gap = timing["spotGapSeconds"]
        yield {
            **describe_key(workload.key),
            "protected": protected,
            "protectedOnSpot": protected and (None if gap is None else gap == 0),
            "ok": not problems,
            "reason": (standing or decision.status.reason).value,
            "findings": [describe_note(note) for note in notes],
            **timing,
            **describe_method(snapshot),
        }


def _unscalable(look: Look) -> Iterator[Json]:
    """Pods that carry the label although no workload of theirs can be scaled."""
    view, seen = look.view, set()
    for pod in view.all(Pod):
        labelled = pod.labels.get(_OPT_IN) == "true" and not pod.deleting
        owner = pod.owner or pod.key
        if not labelled or owner in seen or view.workload_of(pod):
            continue
        seen.add(owner)
        if look.covers(pod.key.namespace):
            note = Note(Reason.OWNER_NOT_SCALABLE, f"reactor cannot scale a {owner.kind}")
            verdict = {"protected": False, "ok": False, "reason": note.reason.value}
            yield {**describe_key(owner), **verdict, "findings": [describe_note(note)]}


def _blockers(look: Look) -> Iterator[Json]:
    """Workloads that a drain hangs on or takes down, and that a label would protect."""
    for workload in look.workloads():
        policy, replicas = look.view.labelled_policy_of(workload), workload.replicas
        if not replicas or (policy.enabled and replicas <= policy.up_to_replicas):
            continue
        snapshot = take_snapshot(look.view, workload)
        closed = [budget.name for budget in snapshot.budgets if not budget.allows_eviction_with(1)]
        if replicas == 1 and closed:
            why = f"the budget {closed[0]} blocks drains"
        elif replicas == 1 and snapshot.pods and workload.policy_labels != _OPTED_OUT:
            why = "a drain takes its only pod down"
        elif node := shared_node(snapshot.pods):
            why = f"its {replicas} replicas all run on node {node}"
        else:
            continue
        yield {**describe_key(workload.key), "message": why, **advise(look, workload).as_json()}
