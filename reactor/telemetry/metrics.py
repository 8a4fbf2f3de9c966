"""Every metric. Each series exists from the start, but for those that name an object."""

from itertools import product

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from reactor.causes import NOTICE_CAUSES
from reactor.leaving.accept import NoticeOutcome
from reactor.model.reasons import OUTCOMES, UNPROTECTED, Reason

disable_created_metrics()  # type: ignore[no-untyped-call]

MESSAGES = Counter("reactor_messages", "Messages read, by what they held.", ["outcome"])
NOTICES = Counter("reactor_notices", "Notices, by cause and outcome.", ["cause", "outcome"])
SURGES = Counter("reactor_surges", "Moves that ended, by outcome.", ["outcome"])
_PER_MOVE = ("namespace", "cause", "outcome")
MOVES = Counter(
    "reactor_moves",
    "Moves that ended, and pods that went with no move. The label gap is true or false.",
    (*_PER_MOVE, "gap"),
)
MOVE_DOWNTIME = Counter("reactor_move_down_seconds", "Time down in those moves.", _PER_MOVE)
ACCOUNTS = Counter("reactor_accounts", "Tries to publish a finished move to Kafka.", ["outcome"])
REPORTS = Counter("reactor_reports", "Things reported, by reason.", ["reason"])
EXTRA_REPLICA = Counter("reactor_extra_replica_seconds", "Time at the extra replica.")
DOWNTIME = Counter("reactor_downtime_seconds", "Time with no ready pod during moves.")
LET_GO_DOWNTIME = Counter("reactor_let_go_down_seconds", "Time down after pods went with no move.")
MISSED_DEADLINES = Counter("reactor_missed_deadlines", "Deadlines that passed with no spare.")
WRITE_FAILURES = Counter("reactor_write_failures", "Writes that failed, by kind.", ["kind"])
NOTICE_TO_SCALE = Histogram(
    "reactor_notice_to_scale_seconds",
    "From a notice's own time to the request for a spare.",
    buckets=(0.05, 0.25, 1, 2, 5, 10, 30, 60, 120, 600),
)
NOTICE_TO_READY = Histogram(
    "reactor_notice_to_ready_seconds",
    "From a notice's own time to an available spare.",
    buckets=(2, 5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 600),
)
ACTIVE_SURGES = Gauge("reactor_active_surges", "Moves under way.")
STUCK_SURGES = Gauge("reactor_stuck_surges", "Moves past their timeout that cannot end.")
FENCED_NODES = Gauge("reactor_fenced_nodes", "Nodes that have reactor's taint.")
PROTECTED = Gauge("reactor_protected_workloads", "Opted-in workloads with no known obstacle.")
UNPROTECTED_WORKLOADS = Gauge(
    "reactor_unprotected_workloads", "Opted-in workloads that would have a gap.", ["reason"]
)
# A scrape adds a label `namespace` of its own, which would replace one of that name.
_PER_WORKLOAD = ("workload_namespace", "kind", "name", "reason")
WORKLOAD_TROUBLE = Gauge(
    "reactor_workload_trouble", "1 while a workload is down, stuck or not protected.", _PER_WORKLOAD
)
WORKLOAD_INCIDENT = Gauge(
    "reactor_workload_incident",
    "1 for 15 minutes after something has gone wrong for a workload or a node.",
    _PER_WORKLOAD,
)
RESERVE_WHOLE = Gauge("reactor_reserve_whole", "1 while all of a reserve's pods run.", ["reserve"])
KAFKA_EXPECTED = Gauge("reactor_kafka_expected", "1 while this process should be using Kafka.")
KAFKA_CONNECTED = Gauge("reactor_kafka_connected", "1 while Kafka answers and has every topic.")
KAFKA_LAG = Gauge("reactor_kafka_lag", "Messages not yet read, over all partitions.")
LEADER = Gauge("reactor_leader", "1 on the process that holds the Lease.")
PAUSED = Gauge("reactor_paused", "1 while the whole cluster is paused.")
PAUSED_OPTIONAL = Gauge("reactor_paused_optional", "1 while moves that can wait are paused.")
DRY_RUN = Gauge("reactor_dry_run", "1 on a process that only logs what it would do.")
CACHES_CURRENT = Gauge("reactor_caches_current", "1 while the watches work.")
EVICTIONS = Counter("reactor_evictions", "Evictions that the webhook saw, by answer.", ["answer"])
WEBHOOK_EXPECTED = Gauge("reactor_webhook_expected", "1 on a leader that serves the webhook.")
WEBHOOK_REACHED = Gauge("reactor_webhook_reached", "1 there while the API server reaches it.")
BRIDGE_EVENTS = Counter("reactor_bridge_events", "The bridge's Events, by outcome.", ["outcome"])
BRIDGE_WAITING = Gauge("reactor_bridge_waiting", "Events that the bridge has yet to publish.")

for _metric, _series in (
    (MESSAGES, product(("notice", "irrelevant", "unreadable", "corrupt"))),
    (NOTICES, product(NOTICE_CAUSES, NoticeOutcome)),
    (SURGES, product(OUTCOMES)),
    (REPORTS, product(Reason)),
    (WRITE_FAILURES, product(("conflict", "denied", "unavailable"))),
    (UNPROTECTED_WORKLOADS, product(UNPROTECTED)),
    (EVICTIONS, product(("held", "let_go", "ignored", "malformed"))),
    (ACCOUNTS, product(("published", "failed", "dropped"))),
    (BRIDGE_EVENTS, product(("published", "expired", "dropped"))),
):
    for _labels in _series:
        _metric.labels(*_labels)
