{{- $selector := include "reactor.selector" (list . "controller") }}
{{- $env := print (include "reactor.controllerEnv" .) (include "reactor.variables" (dict "kafkaGroup" .Values.kafka.group "kafkaHistoryTopic" (.Values.kafka.historyTopic | default ""))) }}
{{- $count := include "reactor.webhookCount" . | int }}
{{- $pod := dict "root" . "account" (include "reactor.name" .) "args" (list "run") "env" $env "resources" .Values.resources "serves" true "assumesWebhook" (and .Values.settings.dryRun (.Values.webhook).enabled) }}
{{- $hasWebhook := include "reactor.hasWebhook" . }}
{{- /* What pod-template-hash is to one Deployment, this is to all of them. */}}
{{- $revision := list (include "reactor.pod" (merge (dict "webhook" $hasWebhook) $pod)) .Values.podAnnotations .Values.podLabels | toJson | sha256sum | trunc 10 }}
{{- range $number := until $count }}
{{- $suffix := include "reactor.suffix" $number }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "reactor.metadata" (list . $suffix) | nindent 2 }}
    reactor/enabled: "false"
spec:
  replicas: {{ ternary 1 .Values.replicas (gt $count 1) }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}  # a replica always answers the webhook
  selector:
    matchLabels: {{- $selector | nindent 6 }}
      {{- if $number }}
      reactor-replica: {{ $number | quote }}
      {{- end }}
  template:
    metadata:
      labels: {{- include "reactor.podLabels" (list . "controller") | nindent 8 }}
        reactor-replica: {{ $number | quote }}
        reactor-revision: {{ $revision | quote }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      {{- include "reactor.pod" (merge (dict "webhook" (and $hasWebhook (print "webhook" $suffix))) $pod) | nindent 6 }}
      {{- if .Values.hostNetwork }}
      {{- if and (include "reactor.hasWebhook" .) (eq (int .Values.webhook.port) 10250) }}
      {{- fail "with hostNetwork, port 10250 is the kubelet's; set webhook.port to a free one, such as 10260" }}
      {{- end }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [reactor-revision]
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
        {{- end }}
{{- end }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "reactor.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
---
# Part of the chart, so that an uninstall removes it. If it is missing, reactor makes it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {{- include "reactor.metadata" (list . "") | nindent 2 }}
  {{- if .Values.settings.dryRun }}
  annotations:
    reactor/dry-run: "true"  # a dry run writes nothing, so the commands learn of it from here
    reactor/dry-run-settings: {{ include "reactor.dryRunSettings" . | quote }}
  {{- end }}
