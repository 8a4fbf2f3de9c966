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
        expr: >-
          max(reactor_paused) == 1 or (max by (namespace, kind, name, reason) (label_replace(
          reactor_workload_trouble{reason="Paused"},
          "namespace", "$1", "workload_namespace", "(.*)"))
          unless on () max(reactor_paused) == 1)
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
      - alert: ReactorReserveNotWhole
        expr: min by (reserve) (reactor_reserve_whole) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A pod of the reserve is not ready on a node that stays, so the next spare would wait for a launch.
      # The alerts below are about one workload, and have its namespace, kind and name. The
      # namespace that the scrape has added is replaced. An alert about a node has none.
      - alert: ReactorWorkloadDown
        expr: >-
          max by (namespace, kind, name, reason) (label_replace(
          reactor_workload_trouble{reason="Down"},
          "namespace", "$1", "workload_namespace", "(.*)"))
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The workload has had no ready pod since a disruption; see reactor explain.
      - alert: ReactorMissedDeadline
        expr: >-
          max by (namespace, kind, name, reason) (label_replace(
          reactor_workload_incident{reason="DeadlineMissed"},
          "namespace", "$1", "workload_namespace", "(.*)"))
        labels: {severity: warning}
        annotations:
          summary: Its node's time was up before a spare was available; see reactor explain.
      - alert: ReactorPodsLetGo
        expr: >-
          max by (namespace, kind, name, reason) (label_replace(
          reactor_workload_incident{reason="LetGo"},
          "namespace", "$1", "workload_namespace", "(.*)"))
        labels: {severity: warning}
        annotations:
          summary: The workload was down after its pod went with no move; see reactor explain.
      - alert: ReactorSurgesFail
        expr: >-
          max by (namespace, kind, name, reason) (label_replace(
          reactor_workload_incident{reason=~"TimedOut|Reverted"},
          "namespace", "$1", "workload_namespace", "(.*)"))
        labels: {severity: warning}
        annotations:
          summary: A move timed out or was reverted; the workload's Events say why.
      - alert: ReactorMovesLoop
        expr: >-
          max by (namespace, kind, name, reason) (label_replace(
          reactor_workload_incident{reason=~"Looping|NotMoved|WriteUndone"},
          "namespace", "$1", "workload_namespace", "(.*)"))
        labels: {severity: warning}
        annotations:
          summary: reactor stopped a move or a write that got nowhere; the Warning Events say which.
      - alert: ReactorSurgeStuck
        expr: >-
          max by (namespace, kind, name, reason) (label_replace(
          reactor_workload_trouble{reason="Stuck"},
          "namespace", "$1", "workload_namespace", "(.*)"))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The workload cannot be scaled back; see reactor status.
      - alert: ReactorWritesDenied
        expr: >-
          max by (namespace, kind, name, reason) (label_replace(
          reactor_workload_incident{reason=~"WriteDenied|WriteFailed"},
          "namespace", "$1", "workload_namespace", "(.*)"))
        labels: {severity: warning}
        annotations:
          summary: RBAC or an admission policy refuses reactor's writes, or they keep failing.
      - alert: ReactorUnprotectedWorkloads
        expr: >-
          max by (namespace, kind, name, reason) (label_replace(
          reactor_workload_trouble{reason!~"Down|Stuck|Paused|GapAtHandOver|NoSpare"},
          "namespace", "$1", "workload_namespace", "(.*)"))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The workload cannot be moved without a gap; see reactor check.
