groups:
  - name: reactor
    rules:
      - alert: ReactorHasNoLeader
        expr: absent(reactor_leader == 1) and absent(reactor_dry_run == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No reactor process leads, so nothing is protected and budgets block drains.
      - alert: ReactorPausedForLong
        expr: max(reactor_paused) == 1 or max(reactor_unprotected_workloads{reason="Paused"}) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: The cluster or a workload has been paused for four hours; see reactor check.
      - alert: ReactorCannotWatch
        expr: reactor_caches_current == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: reactor cannot watch the API server, and does not act on an old view.
      - alert: ReactorWebhookUnreached
        expr: reactor_webhook_reached == 0 and reactor_webhook_expected == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The API server does not reach the webhook, so only budgets make drains wait.
      - alert: ReactorKafkaDown
        expr: reactor_kafka_connected == 0 and reactor_kafka_expected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Kafka is unreachable or lacks a topic; only the nodes' own state is heard.
      - alert: ReactorKafkaLag
        expr: reactor_kafka_lag > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: reactor is behind on its topics, so notices arrive late.
      - alert: ReactorMissedDeadline
        expr: increase(reactor_missed_deadlines_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A node's time was up before a spare was available.
      - alert: ReactorPodsLetGo
        expr: increase(reactor_let_go_down_seconds_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: An opted-in workload was down after its pod went with no move; see reactor history.
      - alert: ReactorSurgesFail
        expr: increase(reactor_surges_total{outcome=~"TimedOut|Reverted"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A surge timed out or was reverted; the workload's Events say why.
      - alert: ReactorMovesLoop
        expr: increase(reactor_reports_total{reason=~"Looping|NotMoved|WriteUndone"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: reactor stopped a move or a write that got nowhere; the Warning Events say which.
      - alert: ReactorSurgeStuck
        expr: reactor_stuck_surges > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A workload cannot be scaled back; see reactor status.
      - alert: ReactorWritesDenied
        expr: >-
          increase(reactor_write_failures_total{kind="denied"}[15m]) > 0
          or increase(reactor_reports_total{reason="WriteFailed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: RBAC or an admission policy refuses reactor's writes, or they keep failing.
      - alert: ReactorUnprotectedWorkloads
        expr: reactor_unprotected_workloads{reason!~"Paused|GapAtHandOver|NoSpare"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: An opted-in workload cannot be moved without a gap; see reactor check.
