{{- if include "reactor.hasWebhook" . }}
{{- $webhook := .Values.webhook }}
{{- $name := printf "%s-webhook" (include "reactor.name" .) }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $authority := $webhook.caBundle }}
{{- $count := include "reactor.webhookCount" . | int }}
{{- if and $webhook.certManager.enabled $webhook.existingSecret }}
{{- fail "set only one of webhook.certManager.enabled and webhook.existingSecret" }}
{{- else if $webhook.existingSecret }}
{{- if not $webhook.annotations }}
{{- $_ := required "webhook.existingSecret needs webhook.caBundle, the CA's certificate in base64" $authority }}
{{- end }}
{{- else if $webhook.certManager.enabled }}
{{- if not $webhook.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "reactor.metadata" (list . "-webhook") | nindent 2 }}
spec: {selfSigned: {}}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "reactor.metadata" (list . "-webhook") | nindent 2 }}
spec:
  secretName: {{ $name }}
  dnsNames: [{{ $host }}]
  issuerRef: {{ $webhook.certManager.issuerRef | default (dict "kind" "Issuer" "name" $name) | toJson }}
{{- else }}
{{- /* An upgrade keeps what the install issued, so that old and new pods are trusted alike. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not (hasKey ($data | default dict) "ca.crt") }}
{{- $ca := genCA "reactor" 3650 }}
{{- $issued := genSignedCert $host nil (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
{{- end }}
{{- $authority = get $data "ca.crt" }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "reactor.metadata" (list . "-webhook") | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
{{- /* The API server proves itself by this token, which is the last part of the webhook's path. */}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (print $name "-token")).data }}
{{- $token := $webhook.token | default (get ($kept | default dict) "token" | b64dec) | default (randAlphaNum 32 | lower) }}
{{- /*
Pods from before 0.4.0 serve only the path without the token, so the upgrade that replaces them
registers both. `helm template` sees no cluster, and so always does.
*/}}
{{- $seesCluster := lookup "v1" "Namespace" "" "kube-system" }}
{{- $earlierPods := not $seesCluster }}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
{{- $labels := .metadata.labels | default dict }}
{{- if and (eq (get $labels "app.kubernetes.io/instance") $.Release.Name) (eq (get $labels "app.kubernetes.io/component") "controller") }}
{{- $variables := toJson (first .spec.containers).env }}
{{- if and (contains "REACTOR_WEBHOOK_CERT_FILE" $variables) (not (contains "REACTOR_WEBHOOK_TOKEN_FILE" $variables)) }}
{{- $earlierPods = true }}
{{- end }}
{{- end }}
{{- end }}
{{- $entries := list (dict "name" "evictions" "path" (print "/evictions/" $token) "failurePolicy" (ternary "Ignore" $webhook.failurePolicy $earlierPods)) }}
{{- if $earlierPods }}
{{- $entries = append $entries (dict "name" "plain-evictions" "path" "/evictions" "failurePolicy" $webhook.failurePolicy) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "reactor.metadata" (list . "-webhook-token") | nindent 2 }}
data: {token: {{ b64enc $token | quote }}}
---
apiVersion: v1
kind: Service
metadata: {{- include "reactor.metadata" (list . "-webhook") | nindent 2 }}
spec:
  selector: {{- include "reactor.selector" (list . "controller") | nindent 4 }}
  ports:
    {{- range $number := until $count }}
    {{- $port := print "webhook" (include "reactor.suffix" $number) }}
    - {name: {{ $port }}, port: {{ add 443 $number }}, targetPort: {{ $port }}}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "reactor.name" . }}
  labels: {{- include "reactor.labels" . | nindent 4 }}
  {{- $injection := ternary (dict "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name)) dict $webhook.certManager.enabled }}
  {{- /* AKS would otherwise edit the namespace selector, and every later upgrade would conflict. */}}
  annotations: {{ merge $injection $webhook.annotations (dict "admissions.enforcer/disabled" "true") | toJson }}
webhooks:
  {{- range $entry := $entries }}
  {{- range $number := until $count }}
  {{- with $ }}
  - name: {{ $entry.name }}{{ include "reactor.suffix" $number }}.reactor.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, port: {{ add 443 $number }}, path: {{ $entry.path | quote }}}
      {{- with $authority }}
      caBundle: {{ . | quote }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    failurePolicy: {{ $entry.failurePolicy }}
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    sideEffects: NoneOnDryRun
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ prepend (include "reactor.excludedNamespaces" . | splitList ",") .Release.Namespace | compact | uniq | toJson }}}
        {{- with .Values.namespaces }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
        {{- end }}
  {{- end }}
  {{- end }}
  {{- end }}
{{- end }}
