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
  {{- range $number := until $count }}
  {{- with $ }}
  - name: evictions{{ include "reactor.suffix" $number }}.reactor.internal
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, port: {{ add 443 $number }}, path: /evictions}
      {{- with $authority }}
      caBundle: {{ . | quote }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    failurePolicy: {{ $webhook.failurePolicy }}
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
