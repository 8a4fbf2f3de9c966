"""Finds what sends traffic to a pod, and which of its containers that traffic reaches.

A probe or a preStop hook says something about traffic only if it is on a container that serves. A
database proxy's hook, for example, does not keep the application beside it listening.
"""

from collections.abc import Sequence

from reactor.model.containers import Container
from reactor.model.networking import Service
from reactor.model.objects import Key, Pod
from reactor.store.view import View


def serving_containers(pod: Pod, services: Sequence[Service]) -> list[Container]:
    """Return the containers that answer the requests which these Services send to the pod.

    They are those that declare a target port. The main container counts too if a port is not
    declared, or belongs to a sidecar, which may pass requests on. It also counts with no Service.
    """
    main, serving = pod.containers[0], []
    for port in (port for service in services for port in service.target_ports):
        container = next((one for one in pod.containers if port in one.ports), main)
        serving += [container, main] if container.is_sidecar else [container]
    return list(dict.fromkeys(serving)) or [main]


def listens_while_stopping(pod: Pod, services: Sequence[Service]) -> bool:
    """Say whether a preStop hook delays the SIGTERM of every container that serves."""
    return all(container.has_pre_stop for container in serving_containers(pod, services))


def container_without_probe(view: View, pod: Pod) -> Container | None:
    """Return a container that serves, and has neither a readiness nor a startup probe.

    A load balancer's readiness gate is as good as a probe, since it waits for a health check.
    """
    if all(container.has_probe for container in pod.containers):
        return None
    services = view.services_for(pod)
    if pod.has_readiness_gate and cloud_load_balancer_of(view, services):
        return None
    serving = serving_containers(pod, services)
    applications = [container for container in serving if not container.is_sidecar] or serving
    return next((container for container in applications if not container.has_probe), None)


def cloud_load_balancer_of(view: View, services: Sequence[Service]) -> Key | None:
    """Return the object that puts a cloud's load balancer before one of the Services, if any."""
    declaring = [
        *(route.key for service in services for route in view.routes_to(service)),
        *(service.key for service in services if service.has_cloud_load_balancer),
    ]
    return min(declaring, default=None)
