"""Turns the API server's JSON into the slim objects of `model.objects`. Nothing here does I/O.

Each kind has a `Resource`, which says where the kind is in the API and names its `slim` function.
That function takes one object as JSON, called `raw` throughout, and returns only what reactor's
rules read. Knowledge of field names, API versions and clouds' labels ends here.

- `registry` lists the kinds. `resource` defines `Resource`, and reads the metadata that all share.
- `deployment`, `statefulset` and `rollout` read the workloads, on top of `workload`. `gitops` tells
  whether Argo CD or Flux would revert a field.
- `pod` reads pods, with `scheduling` for where they may run and `pod_resources` for what they
  request. `pod_fields` lists the fields that are parsed at all.
- `node` reads Nodes, NodeClaims and NodePools. `autoscalers`, `storage`, `networking` and
  `namespaced` read the remaining kinds.
- `quantity` parses amounts such as `250m` and `1Gi`.
"""
