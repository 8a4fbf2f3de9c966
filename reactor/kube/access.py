"""Which rights reactor needs, and whether an account has them."""

import asyncio
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import structlog

from reactor.kinds.registry import (
    AUTOSCALERS,
    BUDGET,
    EVENT,
    LEASE,
    NODE,
    POD,
    REPLICA_SET,
    WORKLOADS,
)
from reactor.kinds.resource import Resource
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, DeniedError, NotFoundError, UnavailableError
from reactor.model.errors import ReactorError
from reactor.model.settings import Settings
from reactor.store.facts import CLUSTER, Fact, MayNotCreatePlaceholders, MayNotMarkUnready
from reactor.store.store import Store

log = structlog.get_logger()

_RIGHTS_POLL = 60.0
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_MOST_NAMED = 12


class Right(NamedTuple):
    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    def __str__(self) -> str:
        what = ".".join(filter(None, (self.resource.plural, self.resource.group)))
        what += f"/{self.subresource}" if self.subresource else ""
        return f"{self.verb} {what}" + (f" in {self.namespace}" if self.namespace else "")


def to_read(resources: Iterable[Resource]) -> Iterator[Right]:
    return (Right(verb, resource) for resource in resources for verb in ("list", "watch"))


def to_write(installed: Collection[Resource], namespaces: Collection[str]) -> Iterator[Right]:
    yield from (Right("get", NODE), Right("patch", NODE))
    for namespace in namespaces or ("",):
        for resource in (*WORKLOADS, *AUTOSCALERS, REPLICA_SET, POD):
            if resource in installed:
                yield from (Right(verb, resource, namespace) for verb in ("get", "patch"))
        yield Right("create", POD, namespace, subresource="eviction")
        yield Right("create", EVENT, namespace)
        yield from (Right(verb, BUDGET, namespace) for verb in ("get", "create", "delete"))


def to_mark_unready(namespaces: Collection[str]) -> list[Right]:
    """Return the rights with which reactor isolates a pod. It can move pods without them."""
    return [Right("patch", POD, name, subresource="status") for name in namespaces or ("",)]


def to_create_placeholders(lease_namespace: str) -> list[Right]:
    """Return the rights with which reactor asks for room. Without them it goes by what it sees."""
    return [Right(verb, POD, lease_namespace) for verb in ("get", "create", "delete")]


async def check_optional_rights(client: Client, store: Store, settings: Settings) -> None:
    """Tell the rules whether this account may isolate pods and create placeholders."""
    optional: list[tuple[type[Fact], list[Right], str]] = [
        (
            MayNotMarkUnready,
            to_mark_unready(settings.namespaces),
            "pods get traffic until they stop",
        ),
        (
            MayNotCreatePlaceholders,
            to_create_placeholders(settings.placeholders.namespace),
            "reactor prepares no node for a pod that can have no spare",
        ),
    ]
    for fact, rights, consequence in optional:
        lacking = await missing(client, rights)
        if lacking and not store.table(fact):
            log.warning(f"{consequence}, since {complaint(lacking)}")
        store.replace_all(fact, [fact(key=CLUSTER)] if lacking else [])


async def follow_optional_rights(client: Client, store: Store, settings: Settings) -> None:
    """Repeat that check until cancelled, so that a right that is granted needs no restart."""
    while True:
        await asyncio.sleep(_RIGHTS_POLL)
        with suppress(ApiError):
            await check_optional_rights(client, store, settings)


async def to_lead(client: Client, namespace: str, name: str) -> list[Right]:
    rights = [Right(verb, LEASE, namespace, name) for verb in ("get", "update")]
    try:
        with suppress(DeniedError):
            await client.get(client.path(LEASE, namespace, name))
    except NotFoundError:
        rights.append(Right("create", LEASE, namespace))
    return rights


async def missing(client: Client, rights: Iterable[Right]) -> list[Right]:
    in_flight = asyncio.Semaphore(4)

    async def is_allowed(right: Right) -> bool:
        attributes = {
            "verb": right.verb,
            "group": right.resource.group,
            "resource": right.resource.plural,
            "subresource": right.subresource,
            "namespace": right.namespace,
            "name": right.name,
        }
        try:
            async with in_flight:
                review = await client.create(_REVIEWS, {"spec": {"resourceAttributes": attributes}})
        except DeniedError as error:
            # Everyone may ask this, except of an API server that has yet to load its roles.
            raise UnavailableError(str(error)) from None
        return bool(review["status"]["allowed"])

    wanted = list(rights)
    answers = await asyncio.gather(*map(is_allowed, wanted))
    return [right for right, allowed in zip(wanted, answers, strict=True) if not allowed]


async def require(client: Client, rights: Iterable[Right]) -> None:
    if lacking := await missing(client, rights):
        raise ReactorError(complaint(lacking))


def complaint(lacking: list[Right]) -> str:
    more = f" and {len(lacking) - _MOST_NAMED} more" if len(lacking) > _MOST_NAMED else ""
    named = ", ".join(map(str, lacking[:_MOST_NAMED]))
    return f"this account may not {named}{more}; grant that with RBAC, as the Helm chart does"
