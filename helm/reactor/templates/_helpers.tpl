{{- define "reactor.name" -}}
{{- ternary .Release.Name (printf "%s-reactor" .Release.Name) (contains "reactor" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "reactor.instance" -}}
app.kubernetes.io/name: reactor
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "reactor.labels" -}}
{{ include "reactor.instance" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- with omit (.Values.commonLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/version" "app.kubernetes.io/managed-by" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Takes (list $ component). The selector's own labels win. */}}
{{- define "reactor.podLabels" -}}
{{- $values := (first .).Values -}}
{{ merge (include "reactor.selector" . | fromYaml) ($values.podLabels | default dict) ($values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "reactor.selector" -}}
{{ include "reactor.instance" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ suffix). */}}
{{- define "reactor.metadata" -}}
name: {{ include "reactor.name" (first .) }}{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels: {{- include "reactor.labels" (first .) | nindent 2 }}
{{- end }}

{{- define "reactor.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "reactor.hasBridge" -}}
{{- if and .Values.kafka.brokers .Values.bridge.enabled }}true{{ end -}}
{{- end }}

{{- define "reactor.hasAdmissionPolicies" -}}
{{- if and .Values.admissionPolicies.enabled (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") }}true{{ end -}}
{{- end }}

{{/* The right to create pods is never granted without the policy that narrows it. */}}
{{- define "reactor.hasPlaceholders" -}}
{{- if and (.Values.placeholders).enabled (include "reactor.hasAdmissionPolicies" .) }}true{{ end -}}
{{- end }}

{{- define "reactor.hasWebhook" -}}
{{- /* `helm upgrade --reuse-values` from a chart without the webhook has no such values. */}}
{{- if and (.Values.webhook).enabled (not .Values.settings.dryRun) }}true{{ end -}}
{{- end }}

{{/* What the leader would post on its Lease, from which the commands take its settings. */}}
{{- define "reactor.dryRunSettings" -}}
{{- $excluded := include "reactor.excludedNamespaces" . | splitList "," | compact }}
{{- $posted := dict "webhook" ((.Values.webhook).enabled | default false) "kafka" (not (empty .Values.kafka.brokers)) "namespace" .Values.namespaces "webhook_exclude_namespaces" $excluded }}
{{- range $name, $value := .Values.settings }}
{{- if toString $value }}
{{- $_ := set $posted (snakecase $name) (ternary $value (toString $value) (kindIs "slice" $value)) }}
{{- end }}
{{- end }}
{{- toJson $posted }}
{{- end }}

{{/*
The API server skips a webhook that does not answer, and goes on calling a silent node's pod for most
of a minute. So each replica is a webhook of its own, unless a silence refuses the eviction anyway.
They share the Service and its certificate, and are told apart by the name of their port.
*/}}
{{- define "reactor.webhookCount" -}}
{{- ternary (max 1 .Values.replicas) 1 (and (eq (include "reactor.hasWebhook" .) "true") (ne ((.Values.webhook).failurePolicy | default "") "Fail")) }}
{{- end }}

{{/* Takes a replica's number. The first keeps the plain names. */}}
{{- define "reactor.suffix" -}}
{{- if . }}-{{ . }}{{ end -}}
{{- end }}

{{/* The namespaces that the webhook leaves out besides reactor's own, with commas between. */}}
{{- define "reactor.excludedNamespaces" -}}
{{- $system := ternary (list) (list "kube-system") (has "kube-system" .Values.namespaces) }}
{{- concat $system ((.Values.webhook).excludeNamespaces | default list) | uniq | join "," }}
{{- end }}

{{/* The keys that a new fence can have, with commas between. */}}
{{- define "reactor.fenceKeys" -}}
{{- $key := .Values.settings.fenceTaint | default "auto" }}
{{- list "reactor/leaving" (ternary "status-taint.cluster-autoscaler.kubernetes.io/reactor" $key (eq (lower $key) "auto")) | uniq | join "," }}
{{- end }}

{{/* Takes a dict of settings in camel case. Empty ones are left out. */}}
{{- define "reactor.variables" -}}
{{- range $name, $value := . }}
{{- $text := ternary (join "," $value) (toString $value) (kindIs "slice" $value) }}
{{- if $text }}
- name: REACTOR_{{ snakecase $name | upper }}
  value: {{ $text | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "reactor.kafkaEnv" -}}
{{- $kafka := .Values.kafka }}
{{- if $kafka.brokers }}
{{- $values := dict "kafkaBrokers" $kafka.brokers "kafkaTopic" $kafka.topics "kafkaSecurityProtocol" $kafka.securityProtocol }}
{{- if and $kafka.existingSecret (eq $kafka.securityProtocol "PLAINTEXT") }}
{{- fail "kafka.existingSecret is set, but PLAINTEXT uses no credentials; set kafka.securityProtocol to SASL_SSL, SASL_PLAINTEXT or SSL" }}
{{- end }}
{{- $files := pick $kafka.secretKeys "ca" "cert" "key" }}
{{- if hasPrefix "SASL" $kafka.securityProtocol }}
{{- $_ := set $values "kafkaSaslMechanism" $kafka.saslMechanism }}
{{- if ne $kafka.saslMechanism "OAUTHBEARER" }}
{{- $_ := set $files "password" $kafka.secretKeys.password }}
- name: REACTOR_KAFKA_USERNAME
  valueFrom:
    secretKeyRef:
      name: {{ $kafka.existingSecret | quote }}
      key: {{ $kafka.secretKeys.username | quote }}
{{- else if $kafka.awsRegion }}
{{- $_ := set $values "kafkaAwsRegion" $kafka.awsRegion }}
{{- else }}
{{- $_ := set $files "token" $kafka.secretKeys.token }}
{{- end }}
{{- end }}
{{- range $what, $key := $files }}
{{- if $key }}
{{- $_ := required (printf "kafka.existingSecret must name the Secret that holds Kafka's %s" $what) $kafka.existingSecret }}
{{- $_ := set $values (printf "kafka%sFile" (title $what)) (printf "/etc/reactor/kafka/%s" $key) }}
{{- end }}
{{- end }}
{{- include "reactor.variables" $values }}
{{- end }}
{{- end }}

{{- define "reactor.controllerEnv" -}}
{{- range concat .Values.namespaces ((.Values.webhook).excludeNamespaces | default list) }}
{{- if not (regexMatch "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" .) }}
{{- fail (printf "%q is not a namespace; patterns are not supported, so list each in full" .) }}
{{- end }}
{{- end }}
{{- $own := dict "namespace" .Values.namespaces "leaseName" (include "reactor.name" .) "leaseNamespace" .Release.Namespace "webhookExcludeNamespaces" (include "reactor.excludedNamespaces" .) }}
{{- if include "reactor.hasPlaceholders" . }}
{{- $class := print (include "reactor.name" .) "-placeholder" }}
{{- $own = merge $own (dict "placeholderPriorityClass" $class "optionalPlaceholderPriorityClass" (print $class "-optional") "placeholderPullSecrets" (.Values.placeholders.pullSecrets | default list)) }}
{{- end }}
{{- include "reactor.variables" .Values.settings }}
{{- include "reactor.variables" $own }}
{{- end }}

{{- define "reactor.isOpenShift" -}}
{{- $given := .Values.openShift }}
{{- if ternary $given (.Capabilities.APIVersions.Has "security.openshift.io/v1") (kindIs "bool" $given) }}true{{ end -}}
{{- end }}

{{/*
Takes (list lines overrides), where each line is a default of the form "key: value".
An override replaces the whole value of its key, and a null one removes it.
*/}}
{{- define "reactor.overridden" -}}
{{- $overrides := last . | default dict }}
{{- $lines := list }}
{{- range first . }}
{{- if not (hasKey $overrides (splitList ":" . | first)) }}{{ $lines = append $lines . }}{{ end }}
{{- end }}
{{- range $key, $value := $overrides }}
{{- if not (kindIs "invalid" $value) }}{{ $lines = append $lines (printf "%s: %s" $key (toJson $value)) }}{{ end }}
{{- end }}
{{- join "\n" $lines }}
{{- end }}

{{/* Takes (list $ field...), the fields that name a user or a group. OpenShift fills those in itself. */}}
{{- define "reactor.podSecurityContext" -}}
{{- $lines := list "runAsNonRoot: true" }}
{{- if not (include "reactor.isOpenShift" (first .)) }}
{{- range rest . }}{{ $lines = append $lines (print . ": 65532") }}{{ end }}
{{- end }}
{{- $lines = append $lines "seccompProfile: {type: RuntimeDefault}" }}
{{- include "reactor.overridden" (list $lines (first .).Values.podSecurityContext) }}
{{- end }}

{{- define "reactor.securityContext" -}}
{{- $lines := list "allowPrivilegeEscalation: false" "readOnlyRootFilesystem: true" "capabilities: {drop: [ALL]}" }}
{{- include "reactor.overridden" (list $lines .Values.securityContext) }}
{{- end }}

{{/* Probes that always pass, for a container that serves nothing. AKS Automatic refuses one with none. */}}
{{- define "reactor.passingProbes" -}}
livenessProbe:
  exec: {command: ["true"]}
  periodSeconds: 300
  timeoutSeconds: 10
readinessProbe:
  exec: {command: ["true"]}
  periodSeconds: 30
  timeoutSeconds: 10
{{- end }}

{{/* Takes a dict: root, account, args, env, resources, serves, assumesWebhook, and the webhook port's name. */}}
{{- define "reactor.pod" -}}
{{- $values := .root.Values -}}
{{- $secret := and .serves $values.kafka.brokers $values.kafka.existingSecret -}}
{{- $port := $values.httpPort | default 8080 -}}
{{- $podSecurity := include "reactor.podSecurityContext" (list .root "runAsUser" "runAsGroup" "fsGroup") -}}
{{- /* A Secret's files belong to root and the fsGroup. Unless that is known to be set, all may read them. */ -}}
{{- $secretMode := ternary 0440 0444 (hasKey (fromYaml $podSecurity) "fsGroup") -}}
serviceAccountName: {{ .account }}
enableServiceLinks: false
{{- with $values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with $values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.affinity }}
affinity: {{- toYaml . | nindent 2 }}
{{- end }}
tolerations:
  # Only reactor lifts its fences, so they must never keep it from starting.
  {{- range include "reactor.fenceKeys" .root | splitList "," | concat (list "status-taint.cluster-autoscaler.kubernetes.io/reactor") | uniq }}
  - {key: {{ . | quote }}, operator: Exists, effect: NoSchedule}
  {{- end }}
  {{- with $values.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
securityContext: {{- $podSecurity | nindent 2 }}
containers:
  - name: reactor
    image: {{ include "reactor.image" .root | quote }}
    imagePullPolicy: {{ $values.image.pullPolicy }}
    args: {{ toJson .args }}
    env:
      {{- .env | trim | nindent 6 }}
      {{- if .serves }}
      - {name: REACTOR_HTTP_ADDRESS, value: ":{{ $port }}"}
      {{- include "reactor.kafkaEnv" .root | trim | nindent 6 }}
      {{- end }}
      {{- if or .webhook .assumesWebhook }}
      - {name: REACTOR_WEBHOOK_ADDRESS, value: ":{{ $values.webhook.port }}"}
      {{- end }}
      {{- if .webhook }}
      - {name: REACTOR_WEBHOOK_TOKEN_FILE, value: /etc/reactor/webhook-token/token}
      - {name: REACTOR_WEBHOOK_CERT_FILE, value: /etc/reactor/webhook/tls.crt}
      - {name: REACTOR_WEBHOOK_KEY_FILE, value: /etc/reactor/webhook/tls.key}
      {{- end }}
      {{- with $values.otlp.endpoint }}
      - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ . | quote }}}
      {{- end }}
      {{- with $values.extraEnv }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    resources: {{- toYaml .resources | nindent 6 }}
    securityContext: {{- include "reactor.securityContext" .root | nindent 6 }}
    {{- if .serves }}
    ports:
      - {name: http, containerPort: {{ $port }}}
      {{- if .webhook }}
      - {name: {{ .webhook }}, containerPort: {{ $values.webhook.port }}}
      {{- end }}
    startupProbe:
      httpGet: {path: /healthz, port: http}
      periodSeconds: 2
      failureThreshold: 60
    livenessProbe:
      httpGet: {path: /healthz, port: http}
      timeoutSeconds: 5
      failureThreshold: 6
    readinessProbe:
      httpGet: {path: /readyz, port: http}
      periodSeconds: 5
      timeoutSeconds: 5
    {{- else }}
    {{- include "reactor.passingProbes" . | nindent 4 }}
    {{- end }}
    {{- $secrets := dict }}
    {{- if $secret }}{{ $_ := set $secrets "kafka" $secret }}{{ end }}
    {{- if .webhook }}
    {{- $_ := set $secrets "webhook" ($values.webhook.existingSecret | default (printf "%s-webhook" (include "reactor.name" .root))) }}
    {{- $_ := set $secrets "webhook-token" (printf "%s-webhook-token" (include "reactor.name" .root)) }}
    {{- end }}
    {{- if or $secrets $values.extraVolumes }}
    volumeMounts:
      {{- range $name, $_ := $secrets }}
      - {name: {{ $name }}, mountPath: /etc/reactor/{{ $name }}, readOnly: true}
      {{- end }}
      {{- with $values.extraVolumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
volumes:
  {{- with $values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- range $name, $secretName := $secrets }}
  - name: {{ $name }}
    secret: {secretName: {{ $secretName | quote }}, defaultMode: {{ $secretMode }}}
  {{- end }}
    {{- end }}
{{- end }}
