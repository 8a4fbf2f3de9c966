{{- define "reactor.workloadRules" -}}
- {apiGroups: [apps], resources: [deployments, statefulsets, replicasets], verbs: [get, patch]}
- {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, patch]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, patch]}
- {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [get, patch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, create, delete]}
- {apiGroups: [""], resources: [pods], verbs: [get, patch]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
{{- end }}
{{- $name := include "reactor.name" . }}
{{- $labels := include "reactor.labels" . }}
{{- $account := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "reactor.metadata" (list . "") | nindent 2 }}
  annotations: {{- toYaml .Values.serviceAccountAnnotations | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, persistentvolumeclaims, persistentvolumes, resourcequotas, services]
    verbs: [list, watch]
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csidrivers], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies, ingresses], verbs: [list, watch]}
  - {apiGroups: [elbv2.k8s.aws, eks.amazonaws.com], resources: [targetgroupbindings], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, replicasets], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims, nodepools], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create{{ if not .Values.kafka.brokers }}, list, watch{{ end }}]}
  {{- if not .Values.namespaces }}
  {{- include "reactor.workloadRules" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ $account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "reactor.metadata" (list . "-lease") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
  # Argo CD leaves Leases out, so reactor may have to make its own. `create` cannot name one.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "reactor.metadata" (list . "-lease") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease}
subjects: {{ $account }}
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ . | quote }}
  labels: {{- $labels | nindent 4 }}
rules: {{- include "reactor.workloadRules" $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ . | quote }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ $account }}
{{- end }}
