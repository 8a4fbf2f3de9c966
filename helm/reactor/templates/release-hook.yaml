{{- if and .Values.releaseOnUninstall (not .Values.settings.dryRun) }}
# It keeps the Lease afterwards, so that the pods that Helm is about to delete start nothing new.
apiVersion: batch/v1
kind: Job
metadata: {{- include "reactor.metadata" (list . "-release") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "reactor.podLabels" (list . "release") | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "reactor.pod" (dict "root" . "account" (include "reactor.name" .) "args" (list "release" "--hold=1m") "env" (include "reactor.controllerEnv" .) "resources" .Values.resources "serves" false) | nindent 6 }}
{{- end }}
