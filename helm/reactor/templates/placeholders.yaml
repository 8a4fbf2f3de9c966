{{- if include "reactor.hasPlaceholders" . }}
{{- $name := printf "%s-placeholder" (include "reactor.name" .) }}
{{- $labels := include "reactor.labels" . }}
# Any ordinary pod preempts a placeholder, and this one preempts the reserve.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
value: -1
description: Pods that ask for room for a pod that has to move.
---
# Cluster Autoscaler adds no node for a lower priority.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $name }}-optional
  labels: {{- $labels | nindent 4 }}
value: -10
preemptionPolicy: Never
description: Pods that ask for room for a pod that could also stay.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "reactor.metadata" (list . "-placeholder") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "reactor.metadata" (list . "-placeholder") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "reactor.name" . }}, namespace: {{ .Release.Namespace }}}
---
# It lists the fields that a placeholder may have, so that a field of a later Kubernetes is refused too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE, DELETE], resources: [pods]}
  matchConditions:
    - name: reactor
      expression: "request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "reactor.name" . }}'"
  variables:
    - {name: deletes, expression: "request.operation == 'DELETE'"}
    - {name: pod, expression: "dyn(variables.deletes ? oldObject : object)"}
    - {name: spec, expression: "dyn(variables.pod.spec)"}
  validations:
    - message: reactor may create and delete only pods labelled reactor/placeholder
      expression: "variables.pod.metadata.?labels[?'reactor/placeholder'].orValue('') == 'true'"
    - message: reactor may give a placeholder no volume, no part of the host, no init container and no finalizer
      expression: >-
        variables.deletes || (!has(variables.pod.metadata.finalizers) && variables.spec.all(field, field in [
        'activeDeadlineSeconds', 'affinity', 'automountServiceAccountToken', 'containers', 'dnsPolicy',
        'enableServiceLinks', 'imagePullSecrets', 'nodeSelector', 'preemptionPolicy', 'priority',
        'priorityClassName', 'restartPolicy', 'schedulerName', 'securityContext', 'serviceAccount',
        'serviceAccountName', 'terminationGracePeriodSeconds', 'tolerations']))
    - message: reactor may give a placeholder no token and no account
      expression: >-
        variables.deletes || (variables.spec.?automountServiceAccountToken.orValue(true) == false &&
        variables.spec.?serviceAccountName.orValue('default') == 'default')
    - message: reactor may create only placeholders that run nothing
      expression: >-
        variables.deletes || variables.spec.containers.all(container,
        container.all(field, field in ['command', 'env', 'envFrom', 'image', 'imagePullPolicy', 'livenessProbe',
        'name', 'ports', 'readinessProbe', 'resources', 'securityContext', 'terminationMessagePath', 'terminationMessagePolicy']) &&
        container.?command.orValue([]) == ['/dev/null'] &&
        container.?terminationMessagePath.orValue('') == '/dev/termination-log' &&
        container.?envFrom.orValue([]) == [{'configMapRef': {'name': 'reactor-placeholder-never-starts'}}] &&
        container.?env.orValue([]).all(variable, !has(variable.valueFrom)))
    # The kubelet itself dials for every kind of probe but exec, and some kinds can name any host.
    - message: reactor may give a placeholder only probes that run nothing and dial nothing
      expression: >-
        variables.deletes || variables.spec.containers.all(container,
        [container.?livenessProbe, container.?readinessProbe].all(probe, !probe.hasValue() || (
        probe.value().all(field, field in ['exec', 'failureThreshold', 'periodSeconds', 'successThreshold', 'timeoutSeconds']) &&
        probe.value().?exec.?command.orValue([]) == ['/dev/null'])))
    - message: reactor may give a placeholder no privilege
      expression: >-
        variables.deletes || (variables.spec.?securityContext.?runAsNonRoot.orValue(false) &&
        variables.spec.securityContext.all(field, field in ['fsGroup', 'runAsNonRoot', 'seccompProfile', 'seLinuxOptions']) &&
        variables.spec.containers.all(container, has(container.securityContext) &&
        container.securityContext.all(field, field in ['allowPrivilegeEscalation', 'capabilities', 'readOnlyRootFilesystem', 'runAsUser']) &&
        container.securityContext.?allowPrivilegeEscalation.orValue(true) == false &&
        !container.securityContext.?capabilities.?add.hasValue()))
    - message: reactor may give a placeholder only a priority class of its own
      expression: >-
        variables.deletes || variables.spec.?priorityClassName.orValue('') in ['{{ $name }}', '{{ $name }}-optional']
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
