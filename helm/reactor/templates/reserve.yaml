{{- if .Values.reserve }}
{{- $name := printf "%s-reserve" (include "reactor.name" .) }}
# Any ordinary pod preempts a pod of the reserve. Cluster Autoscaler adds no node for a lower priority.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $name }}
  labels: {{- include "reactor.labels" . | nindent 4 }}
value: -10
preemptionPolicy: Never
description: Placeholder pods that keep room for a spare.
{{- range $entry := .Values.reserve }}
{{- $selector := merge (dict "reactor-reserve" .name) (include "reactor.selector" (list $ "reserve") | fromYaml) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "reactor.metadata" (list $ (print "-reserve-" .name)) | nindent 2 }}
    reactor/enabled: "false"
spec:
  replicas: {{ dig "replicas" 1 . }}
  strategy: {type: Recreate}  # a second pod would have a further node launched
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{- include "reactor.podLabels" (list $ "reserve") | nindent 8 }}
        reactor-reserve: {{ .name | quote }}
    spec:
      priorityClassName: {{ $name }}
      terminationGracePeriodSeconds: 0
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ .nodeSelector | default dict | toJson }}
      tolerations: {{ .tolerations | default list | toJson }}
      affinity:
        {{- with .nodeAffinity }}
        nodeAffinity: {{ toJson . }}
        {{- end }}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: {{- if not .awayFrom }} []{{ end }}
            {{- range .awayFrom }}
            - topologyKey: kubernetes.io/hostname
              namespaces: [{{ .namespace | quote }}]
              labelSelector: {{ toJson .selector }}
            {{- end }}
      securityContext: {{- include "reactor.podSecurityContext" (list $ "runAsUser" "runAsGroup") | nindent 8 }}
      {{- with .images }}
      {{- /* An init container may ask for as much as the pod's container without making the pod larger. */}}
      {{- $resources := dict }}
      {{- range $side, $amounts := $entry.resources }}
      {{- $_ := set $resources $side (pick $amounts "cpu" "memory") }}
      {{- end }}
      initContainers:
        {{- range $number, $given := . }}
        {{- $pull := ternary (dict "image" $given) $given (kindIs "string" $given) }}
        - name: pull-{{ $number }}
          image: {{ $pull.image | quote }}
          command: {{ $pull.command | default (list "sh" "-c" "exit 0") | toJson }}
          resources: {{ toJson $resources }}
          securityContext: {{- include "reactor.securityContext" $ | nindent 12 }}
        {{- end }}
      {{- end }}
      containers:
        - name: placeholder
          image: {{ include "reactor.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [sleep, infinity]
          resources: {{ toJson .resources }}
          securityContext: {{- include "reactor.securityContext" $ | nindent 12 }}
          {{- include "reactor.passingProbes" $ | nindent 10 }}
{{- end }}
{{- end }}
