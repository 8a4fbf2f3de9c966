"""The layout of the folder that NEIGHBOURS names."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Neighbour:
    title: str
    name: str  # of its subfolder
    program_name: str
    also_needs: tuple[str, ...] = ("crds",)

    @property
    def folder(self):
        return Path(os.environ["NEIGHBOURS"]).expanduser().absolute() / self.name

    @property
    def program(self):
        return str(self.folder / self.program_name)

    def lack(self):
        """Why it cannot be run, or nothing if it can."""
        if not os.environ.get("NEIGHBOURS"):
            return "NEIGHBOURS names no folder"
        for part in (self.program_name, *self.also_needs):
            if not (self.folder / part).exists():
                return f"there is no {self.folder / part}"
        if not os.access(self.program, os.X_OK):
            return f"{self.program} is not executable"
        return ""


CLUSTER_AUTOSCALER = Neighbour("Cluster Autoscaler", "cluster-autoscaler", "cluster-autoscaler", ())
KEDA = Neighbour("KEDA", "keda", "keda")
FLUX = Neighbour("Flux", "flux", "kustomize-controller")
ARGO_CD = Neighbour(
    "Argo CD", "argo-cd", "argocd", ("crds", "git-verify-wrapper.sh", "redis-server")
)
ARGO_ROLLOUTS = Neighbour("Argo Rollouts", "argo-rollouts", "rollouts-controller")
PROMETHEUS_OPERATOR = Neighbour("the Prometheus operator", "prometheus-operator", "operator")
KNATIVE = Neighbour(
    "Knative Serving", "knative", "controller", ("autoscaler", "webhook", "crds", "configmaps")
)
NEIGHBOURS = (CLUSTER_AUTOSCALER, KEDA, FLUX, ARGO_CD, ARGO_ROLLOUTS, PROMETHEUS_OPERATOR, KNATIVE)
