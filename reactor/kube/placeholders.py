"""Creates a placeholder. The caches keep too little of a pod for that, so it is read afresh."""

import asyncio

from reactor.kinds.placeholder import placeholder_manifest, without_host_ports
from reactor.kinds.registry import BY_KIND, LEASE, POD
from reactor.kinds.resource import Json
from reactor.kube.client import Client
from reactor.kube.errors import DeniedError
from reactor.model.objects import Key
from reactor.model.writes import CreatePlaceholder


async def create_placeholder(client: Client, write: CreatePlaceholder) -> None:
    spec, old = write.spec, write.target
    old_pod, template, lease = await asyncio.gather(
        client.get(client.path(POD, old.key.namespace, old.name)),
        _template_of(client, spec.template_owner),
        client.get(client.path(LEASE, spec.key.namespace, spec.lease_name)),
    )
    manifest = placeholder_manifest(spec, old_pod, template, lease["metadata"]["uid"])
    path = client.path(POD, spec.key.namespace)
    try:
        await client.create(path, manifest)
    except DeniedError:
        if not old.host_ports:
            raise
        # Pod Security forbids host ports at every level but `privileged`.
        await client.create(path, without_host_ports(manifest))


async def _template_of(client: Client, owner: Key | None) -> Json | None:
    """Return the pod spec in the template of a ReplicaSet or a StatefulSet."""
    if owner is None:
        return None
    found = await client.get(client.path(BY_KIND[owner.kind], owner.namespace, owner.name))
    spec: Json = found["spec"]["template"]["spec"]
    return spec
