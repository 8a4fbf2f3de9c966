{{- if include "reactor.hasBridge" . }}
{{- $name := printf "%s-bridge" (include "reactor.name" .) }}
{{- $selector := include "reactor.selector" (list . "bridge") }}
{{- $env := include "reactor.variables" (pick .Values.settings "clusterName" "extraEventReasons" "maxNoticeAge" "watchTimeout" "logLevel") }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "reactor.metadata" (list . "-bridge") | nindent 2 }}
  annotations: {{- toYaml .Values.bridge.serviceAccountAnnotations | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "reactor.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "reactor.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
# One replica and no budget: a new pod lists the Events again, and publishes those still fresh.
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "reactor.metadata" (list . "-bridge") | nindent 2 }}
    reactor/enabled: "false"
spec:
  replicas: 1
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "reactor.podLabels" (list . "bridge") | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      {{- include "reactor.pod" (dict "root" . "account" $name "args" (list "bridge") "env" $env "resources" .Values.bridge.resources "serves" true) | nindent 6 }}
{{- end }}
