{{/* CEL: the maps $new and $old differ in no key for which $free is false. */}}
{{- define "reactor.sameExcept" -}}
{{- $new := index . 0 }}{{ $old := index . 1 }}{{ $free := index . 2 -}}
{{ $new }}.all(k, k in ({{ $free }}) || (k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k])) &&
{{ $old }}.all(k, k in ({{ $free }}) || k in {{ $new }})
{{- end }}
{{- if include "reactor.hasAdmissionPolicies" . }}
{{- $name := include "reactor.name" . }}
{{- $isReactor := printf "request.userInfo.username == 'system:serviceaccount:%s:%s'" .Release.Namespace $name }}
# RBAC's `patch` covers a whole object. This narrows it to the fields that a surge needs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-fields
  labels: {{- include "reactor.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- range $group, $resources := dict "" "nodes, pods, pods/status" "apps" "deployments, statefulsets, replicasets" "argoproj.io" "rollouts" "autoscaling" "horizontalpodautoscalers" "keda.sh" "scaledobjects" }}
      - {apiGroups: [{{ $group | quote }}], apiVersions: ["*"], operations: [UPDATE], resources: [{{ $resources }}]}
      {{- end }}
  matchConditions:
    - {name: reactor, expression: {{ $isReactor | quote }}}
  variables:
    - name: mutated
      expression: {{ append (.Values.admissionPolicies.mutatedKeys | default list) "" | toJson | quote }}
    - name: free
      expression: >-
        {'deployments': ['replicas', 'template'], 'statefulsets': ['replicas'],
        'rollouts': ['replicas'], 'horizontalpodautoscalers': ['minReplicas', 'maxReplicas'],
        'scaledobjects': ['minReplicaCount', 'maxReplicaCount'], 'nodes': ['taints']
        }[?request.resource.resource].orValue([])
    {{- range $prefix, $object := dict "new" "object" "old" "oldObject" }}
    {{- range $part, $path := dict "Spec" "spec" "Meta" "metadata" "Labels" "metadata.?labels" "Annotations" "metadata.?annotations" "PodSpec" "spec.?template.?spec" "PodMeta" "spec.?template.?metadata" "PodAnnotations" "spec.?template.?metadata.?annotations" }}
    - {name: {{ $prefix }}{{ $part }}, expression: "dyn(dyn({{ $object }}).?{{ $path }}.orValue({}))"}
    {{- end }}
    - name: {{ $prefix }}Taints
      expression: "variables.{{ $prefix }}Spec.?taints.orValue([])"
    - name: {{ $prefix }}Replicas
      expression: "int(variables.{{ $prefix }}Spec.?replicas.orValue(1))"
    - name: {{ $prefix }}Owners
      expression: "variables.{{ $prefix }}Meta.?ownerReferences.orValue([])"
    - name: {{ $prefix }}Controller
      expression: "variables.{{ $prefix }}Owners.filter(o, o.?controller.orValue(false))"
    - name: {{ $prefix }}Status
      expression: "dyn(dyn({{ $object }}).?status.orValue({}))"
    - name: {{ $prefix }}Ready
      expression: "variables.{{ $prefix }}Status.?conditions.orValue([]).filter(c, c.type == 'Ready')"
    # The labels that isolating a pod has removed, each as "key=value".
    - name: {{ $prefix }}Removed
      expression: "variables.{{ $prefix }}Annotations[?'reactor/removed-labels'].orValue('').split(',').filter(pair, pair != '')"
    {{- end }}
    # A pod leaves its ReplicaSet for that set's Deployment, or goes back, together with its record.
    - name: regroups
      expression: >-
        request.resource.resource == 'pods' &&
        ('reactor/detached' in variables.newAnnotations) != ('reactor/detached' in variables.oldAnnotations) &&
        ('reactor/detached' in variables.newAnnotations) != ('pod-template-hash' in variables.newLabels) &&
        ('pod-template-hash' in variables.newLabels) != ('pod-template-hash' in variables.oldLabels) &&
        variables.newOwners.filter(o, !o.?controller.orValue(false)) == variables.oldOwners.filter(o, !o.?controller.orValue(false)) &&
        variables.newController.exists_one(o, o.apiVersion == 'apps/v1' && (
        'pod-template-hash' in variables.newLabels
        ? o.kind == 'ReplicaSet' && o.name.endsWith('-' + variables.newLabels['pod-template-hash']) && o.name + '-' == variables.oldMeta.?generateName.orValue('')
        : o.kind == 'Deployment' && variables.oldController.exists_one(p, p.kind == 'ReplicaSet' && p.name.startsWith(o.name + '-'))))
    # The keys of the labels that this write moves into reactor/removed-labels, or back out of it.
    - name: movedLabelKeys
      expression: >-
        variables.oldLabels.filter(k, !(k in variables.newLabels) && k + '=' + variables.oldLabels[k] in variables.newRemoved) +
        variables.newLabels.filter(k, !(k in variables.oldLabels) && k + '=' + variables.newLabels[k] in variables.oldRemoved)
    - name: isDetached
      expression: >-
        request.resource.resource == 'pods' && 'reactor/detached' in variables.oldAnnotations &&
        variables.oldController.exists_one(o, o.apiVersion == 'apps/v1' && o.kind == 'Deployment')
    - name: writesStatus
      expression: "request.?subResource.orValue('') == 'status'"
  validations:
    - message: reactor may remove labels only from a detached pod, and must keep them to put back
      expression: >-
        (size(variables.newRemoved) == 0 || variables.newRemoved == variables.oldRemoved ||
        variables.isDetached) &&
        variables.newRemoved.all(pair, pair in variables.oldRemoved ||
        variables.oldLabels.exists(k, k + '=' + variables.oldLabels[k] == pair)) &&
        variables.oldRemoved.all(pair, pair in variables.newRemoved || pair.split('=')[0] in variables.newLabels)
    - message: reactor may change a pod's status only to mark it not ready, and to take that back
      expression: >-
        !variables.writesStatus || (
        {{- include "reactor.sameExcept" (list "variables.newStatus" "variables.oldStatus" "['conditions']") | nindent 8 }} &&
        {{- include "reactor.sameExcept" (list "variables.newAnnotations" "variables.oldAnnotations" "variables.mutated + ['reactor/isolated', 'reactor/removed-labels']") | nindent 8 }} &&
        variables.newStatus.?conditions.orValue([]).filter(c, c.type != 'Ready') ==
        variables.oldStatus.?conditions.orValue([]).filter(c, c.type != 'Ready') &&
        size(variables.newReady) == 1 && variables.oldReady.exists(was,
        (was.status == 'True' || was.?reason.orValue('') == 'IsolatedByReactor') &&
        variables.newReady.all(now, now.?lastTransitionTime == was.?lastTransitionTime &&
        ('reactor/isolated' in variables.newAnnotations
        ? now.status == 'False' && now.?reason.orValue('') == 'IsolatedByReactor'
        : now.status == 'True'))))
    - message: reactor may change only replicas, autoscaler bounds and its own taint
      expression: >-
        {{- include "reactor.sameExcept" (list "variables.newSpec" "variables.oldSpec" "variables.free") | nindent 8 }}
    - message: reactor may change replicas only up to a doubling or a halving
      expression: >-
        variables.newReplicas == variables.oldReplicas ||
        (variables.newReplicas > 0 && variables.newReplicas <= 2 * variables.oldReplicas &&
        variables.oldReplicas <= 2 * variables.newReplicas)
    - message: reactor may change only the restart annotation of a pod template
      expression: >-
        variables.newPodSpec == variables.oldPodSpec &&
        {{- include "reactor.sameExcept" (list "variables.newPodMeta" "variables.oldPodMeta" "['annotations']") | nindent 8 }} &&
        {{- include "reactor.sameExcept" (list "variables.newPodAnnotations" "variables.oldPodAnnotations" "['kubectl.kubernetes.io/restartedAt']") | nindent 8 }}
    {{- $fences := include "reactor.fenceKeys" . | splitList "," }}
    {{- $isForeign := "t.effect == 'NoExecute' || (t.key != 'reactor/leaving' && t.?value.orValue('') != 'reactor-leaving')" }}
    # A fence under an earlier key may still be lifted.
    - message: reactor may change only a NoSchedule or PreferNoSchedule taint of its own, {{ join " or " $fences }}
      expression: >-
        variables.newTaints.filter(t, {{ $isForeign }}) ==
        variables.oldTaints.filter(t, {{ $isForeign }}) &&
        variables.newTaints.all(t, t.key in {{ toJson $fences }} || t in variables.oldTaints)
    {{- range $name, $prefix := dict "do-not-disrupt" "karpenter.sh" "safe-to-evict" "cluster-autoscaler.kubernetes.io" "pod-scale-up-delay" "cluster-autoscaler.kubernetes.io" }}
    - message: reactor may add and remove only a {{ $name }} annotation of its own, on a pod
      expression: >-
        {{- $theirs := printf "[?'%s/%s']" $prefix $name }}{{ $ours := printf "[?'reactor/%s']" $name }}
        variables.newAnnotations{{ $theirs }} == variables.oldAnnotations{{ $theirs }} ||
        (request.resource.resource == 'pods' &&
        [variables.newAnnotations, variables.oldAnnotations].all(a,
        !a{{ $theirs }}.hasValue() || a{{ $theirs }} == a{{ $ours }}))
    {{- end }}
    - message: reactor may change only its own labels and annotations, and a pod's deletion cost
      expression: >-
        {{- include "reactor.sameExcept" (list "variables.newMeta" "variables.oldMeta" "['labels', 'annotations', 'managedFields', 'generation', 'resourceVersion'] + (variables.regroups ? ['ownerReferences'] : [])") | nindent 8 }} &&
        {{- include "reactor.sameExcept" (list "variables.newLabels" "variables.oldLabels" "variables.mutated + variables.movedLabelKeys + ['reactor/surging'] + (variables.regroups ? ['pod-template-hash'] : [])") | nindent 8 }} &&
        {{- include "reactor.sameExcept" (list "variables.newAnnotations" "variables.oldAnnotations" "variables.mutated + ['reactor/surge', 'reactor/notices', 'reactor/bounds', 'reactor/detached', 'reactor/recreating', 'reactor/isolated', 'reactor/removed-labels', 'reactor/deletion-cost-was', 'reactor/eviction-refused', 'reactor/held-since', 'reactor/move-requested', 'reactor/do-not-disrupt', 'karpenter.sh/do-not-disrupt', 'reactor/pod-scale-up-delay', 'cluster-autoscaler.kubernetes.io/pod-scale-up-delay', 'reactor/safe-to-evict', 'cluster-autoscaler.kubernetes.io/safe-to-evict', 'controller.kubernetes.io/pod-deletion-cost']") | nindent 8 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-budgets
  labels: {{- include "reactor.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [policy], apiVersions: ["*"], operations: [CREATE, DELETE], resources: [poddisruptionbudgets]}
  matchConditions:
    - {name: reactor, expression: {{ $isReactor | quote }}}
  validations:
    - message: reactor may create and delete only budgets labelled reactor/managed
      expression: >-
        (request.operation == 'DELETE' ? oldObject : object)
        .metadata.?labels[?'reactor/managed'].orValue('') == 'true'
{{- range list "fields" "budgets" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- include "reactor.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
