apiVersion: v1
kind: Service
metadata: {{- include "reactor.metadata" (list . "-metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # a pod that is not ready is the one to look at
  selector: {{- include "reactor.instance" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- $extra := ternary (toYaml .Values.monitoring.labels | nindent 4) "" (not (empty .Values.monitoring.labels)) }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "reactor.metadata" (list . "") | nindent 2 }}{{ $extra }}
spec:
  selector:
    matchLabels: {{- include "reactor.instance" . | nindent 6 }}
  endpoints:
    # The label `namespace` of a move is its workload's, and not that of reactor's pod.
    - {port: http, path: /metrics, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "reactor.metadata" (list . "") | nindent 2 }}{{ $extra }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "reactor.metadata" (list . "-dashboard") | nindent 2 }}{{ $extra }}
    grafana_dashboard: "1"
data:
  reactor.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
