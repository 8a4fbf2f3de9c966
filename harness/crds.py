"""Small stand-ins for other projects' CRDs. Their controllers do not run."""

from reactor.lab.api import ApiRefusalError, path_of
from reactor.lab.processes import wait_for

KINDS = {
    "NodeClaim": ("karpenter.sh", "v1", "Cluster"),
    "NodePool": ("karpenter.sh", "v1", "Cluster"),
    "Rollout": ("argoproj.io", "v1alpha1", "Namespaced"),
    "ScaledObject": ("keda.sh", "v1alpha1", "Namespaced"),
}


def install(lab, kind, version=None):
    group, usual, scope = KINDS[kind]
    plural, version = f"{kind.lower()}s", version or usual
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
    }
    lab.api.create(
        {
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {
                "group": group,
                "scope": scope,
                "names": {"kind": kind, "plural": plural},
                "versions": [served],
            },
        }
    )

    def is_served():
        try:
            return lab.api.call("GET", path_of(kind, version=f"{group}/{version}"))
        except ApiRefusalError:
            return None

    wait_for(is_served, f"the CRD of {kind}")
