"""Claims and volumes for the lab, where nothing provisions them."""

SIZE = {"storage": "1Gi"}
ONE_NODE = ["ReadWriteOnce"]


def in_zone(zone, key="zone"):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [zone]}]}
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}


def volume_for(world, claim, modes=ONE_NODE, driver="disk.example.com", **spec):
    """A volume that is kept for the claim of that name, whether or not that exists yet."""
    name = f"{world.namespace}-{claim}"
    spec = {
        "accessModes": modes,
        "capacity": SIZE,
        "csi": {"driver": driver, "volumeHandle": name},
        "claimRef": {"namespace": world.namespace, "name": claim},
    } | spec
    world.create("PersistentVolume", name, False, spec=spec)


def mounting(world, claim, modes=ONE_NODE, **volume):
    """For a pod spec: a claim that is bound to a new volume."""
    volume_for(world, claim, modes, **volume)
    spec = {"accessModes": modes, "resources": {"requests": SIZE}}
    world.create("PersistentVolumeClaim", claim, spec=spec)
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def with_claim_template(world, name="api", **first_volume):
    """For a StatefulSet's spec: a claim template, with volumes for its first two ordinals."""
    volume_for(world, f"data-{name}-0", **first_volume)
    volume_for(world, f"data-{name}-1")
    spec = {"accessModes": ONE_NODE, "resources": {"requests": SIZE}}
    return {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}


class Namespace:
    """Stands in for a `World` where only a namespace is at hand."""

    def __init__(self, api, name):
        self._api, self.namespace = api, name

    def create(self, kind, name, namespaced=True, **fields):
        meta = {"name": name} | ({"namespace": self.namespace} if namespaced else {})
        return self._api.create({"kind": kind, "metadata": meta, **fields})
