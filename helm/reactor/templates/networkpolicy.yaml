{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "reactor.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "reactor.instance" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: http}]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
    {{- if include "reactor.hasWebhook" . }}
    - ports: [{port: {{ .Values.webhook.port }}}]
      from: {{ .Values.networkPolicy.webhookFrom | default list | toJson }}
    {{- end }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        {{- range .Values.networkPolicy.egressPorts }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
    {{- if .Values.kafka.awsRegion }}
    # The EKS Pod Identity agent, which gives the credentials for MSK IAM.
    - ports: [{port: 80, protocol: TCP}]
      to:
        - ipBlock: {cidr: 169.254.170.23/32}
        - ipBlock: {cidr: "fd00:ec2::23/128"}
    {{- end }}
{{- end }}
