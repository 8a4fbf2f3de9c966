"""Reads a pod's containers, and tells the main one from its sidecars."""

import re
from collections.abc import Mapping
from functools import lru_cache

from reactor.kinds.resource import Json
from reactor.model.containers import Container

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
# Parts of the names of well-known sidecars. Knative's queue-proxy is left out, since it has the
# readiness probe of the container that it stands before.
_SIDECAR_NAME = re.compile(
    "(?<!queue-)proxy|sidecar|envoy|pgbouncer|daprd|vault-agent|reloader"
    "|exporter|metrics|collector|fluent|promtail|filebeat"
)


def main_container_named_in(annotations: Mapping[str, str]) -> str:
    """Return the name that the pod's annotation for kubectl gives its main container, or ""."""
    return annotations.get(_DEFAULT_CONTAINER, "")


def containers_of(spec: Json, main: str) -> tuple[Container, ...]:
    """Return the containers that run for as long as the pod does, with the main one first.

    That is the one with the name `main`. Failing that, it is the first that is not a sidecar.
    """
    native_sidecars = (one for one in spec.get("initContainers") or () if "restartPolicy" in one)
    containers = [
        *(_container(one, main, is_native_sidecar=False) for one in spec.get("containers") or ()),
        *(_container(one, main, is_native_sidecar=True) for one in native_sidecars),
    ]
    containers.sort(key=lambda one: (one.name != main, one.is_sidecar))
    return _shared(tuple(containers) or (Container(),))


def _container(raw: Json, main: str, is_native_sidecar: bool) -> Container:
    name = raw.get("name", "")
    ports = (port.get(key) for port in raw.get("ports") or () for key in ("containerPort", "name"))
    return Container(
        name=name,
        ports=tuple(filter(None, ports)),
        is_sidecar=name != main and (is_native_sidecar or bool(_SIDECAR_NAME.search(name))),
        has_probe="readinessProbe" in raw or "startupProbe" in raw,
        allowed_start=_allowed_start(raw),
        has_pre_stop="preStop" in (raw.get("lifecycle") or ()),
    )


def _allowed_start(raw: Json) -> float:
    """Return the seconds that the container's startup probe allows, or its probes wait at first."""
    startup, readiness = raw.get("startupProbe"), raw.get("readinessProbe") or {}
    delay = max(one.get("initialDelaySeconds", 0) for one in (startup or {}, readiness))
    tries = startup.get("failureThreshold", 3) * startup.get("periodSeconds", 10) if startup else 0
    return float(delay + tries)


@lru_cache(maxsize=4096)
def _shared(containers: tuple[Container, ...]) -> tuple[Container, ...]:
    """Return an equal tuple that other pods already have, if there is one, to save memory."""
    return containers
