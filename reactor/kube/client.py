"""One thin way to call the API server: always with a timeout and a checked status.

kubernetes-asyncio finds the cluster and sets up TLS. Its models are not used, since they cost forty
times a plain parse; nor is its Watch, which neither checks the status nor backs off.
"""

import asyncio
import base64
import math
import ssl
import time
import urllib.request
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address, ip_network
from typing import Any, Generic, TypedDict, TypeVar
from urllib.parse import quote, urlsplit

import aiohttp
import msgspec
import orjson
from kubernetes_asyncio.client.rest import RESTClientObject

from reactor import __version__
from reactor.config import KubeSettings
from reactor.kinds.resource import Json, Resource
from reactor.kube.background import BackgroundWork
from reactor.kube.credentials import Credentials
from reactor.kube.errors import ApiError, DeniedError, NotFoundError, UnavailableError, error_for
from reactor.model.errors import ReactorError
from reactor.model.names import FIELD_MANAGER
from reactor.model.text import printable

TIMEOUT = 10.0
_LIST_TIMEOUT = aiohttp.ClientTimeout(total=60.0)
_PAGE = 250
_TIME_TO_ASK = 0.001
_LONGEST_RETRY_AFTER = 60.0
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_MERGE_PATCH, _JSON_PATCH = "application/merge-patch+json", "application/json-patch+json"
_STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"

Item = TypeVar("Item")


class _Page(TypedDict, Generic[Item]):
    metadata: Json
    items: list[Item] | None


@asynccontextmanager
async def connect(settings: KubeSettings) -> AsyncIterator["Client"]:
    credentials = Credentials(settings)
    await credentials.load()
    client = Client(credentials, settings)
    try:
        yield client
    finally:
        await client.close()


class Client:
    def __init__(self, credentials: Credentials, settings: KubeSettings) -> None:
        configuration = credentials.configuration
        self.host = str(configuration.host).rstrip("/")
        self.context_namespace = credentials.context_namespace
        self.namespace = self.context_namespace or credentials.pod_namespace or "default"
        self._credentials, self._settings = credentials, settings
        self._served: dict[str, str] = {}
        self.background = BackgroundWork()
        self.answered_at = -math.inf  # when the API server last gave a usable answer
        # aiohttp would otherwise look the proxy up in a thread for every request.
        configuration.trust_env = False
        # Python 3.13's strict checks reject the CAs of older clusters, which kubectl accepts.
        configuration.disable_strict_ssl_verification = True
        user = settings.impersonate
        self._impersonation = (("Impersonate-User", user),) if user else credentials.impersonation
        self._proxy = configuration.proxy or proxy_for(self.host)
        try:
            # No limit on connections: a Lease renewal must never queue behind other calls.
            self._session = RESTClientObject(configuration, maxsize=0).pool_manager
        except (ssl.SSLError, OSError) as error:
            raise ReactorError(f"cannot use the kubeconfig's certificates: {error}") from None

    async def close(self) -> None:
        await self._session.close()

    def api_version(self, resource: Resource) -> str:
        version = self._served.get(resource.kind, resource.versions[0])
        return f"{resource.group}/{version}" if resource.group else version

    def path(self, resource: Resource, namespace: str = "", name: str = "") -> str:
        parts = ["apis" if resource.group else "api", self.api_version(resource)]
        if namespace:
            parts += ["namespaces", quote(namespace, safe="")]
        parts += [resource.plural, quote(name, safe="")] if name else [resource.plural]
        return "/" + "/".join(parts)

    async def get(self, path: str, **query: str) -> Json:
        return await self.call("GET", path, query=query)

    async def create(self, path: str, body: Json) -> Json:
        return await self.call("POST", path, body, {"fieldManager": FIELD_MANAGER})

    async def patch(
        self, path: str, body: Json | list[Json], strategic: bool = False, dry_run: bool = False
    ) -> Json:
        merge = _STRATEGIC_PATCH if strategic else _MERGE_PATCH
        headers = {"Content-Type": _JSON_PATCH if isinstance(body, list) else merge}
        query = {"fieldManager": FIELD_MANAGER} | ({"dryRun": "All"} if dry_run else {})
        return await self.call("PATCH", path, body, query, headers)

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        seconds: float = TIMEOUT,
    ) -> Json:
        timeout = aiohttp.ClientTimeout(total=seconds)
        async with self._open(method, path, body, query, headers, timeout) as response:
            return _parse(await response.read())

    async def pages(
        self, resource: Resource, namespace: str = "", from_cache: bool = False
    ) -> AsyncIterator[Json]:
        """The list in pages, under the best version that the server has of the kind."""
        query = {"limit": str(_PAGE), "fieldSelector": resource.field_selector}
        if from_cache:  # which is indexed by node, while etcd would be searched from end to end
            query = {"resourceVersion": "0", "fieldSelector": resource.field_selector}
        headers = {"Accept": _METADATA.format("List")} if resource.metadata_only else {}

        async def page() -> Json:
            path = self.path(resource, namespace)
            async with self._open("GET", path, None, query, headers, _LIST_TIMEOUT) as response:
                return parse_page(await response.read(), resource)

        if resource.custom and not await self.serves(resource):
            raise NotFoundError(f"the cluster has no {resource.plural}.{resource.group}")
        current = await page()
        while token := current["metadata"].get("continue"):
            query["continue"] = token
            following = asyncio.create_task(page())
            try:
                # Once asked, the server prepares it while this one is read.
                await asyncio.wait([following], timeout=_TIME_TO_ASK)
                yield current
                current = await following
            finally:
                following.cancel()
        yield current

    async def watch(self, resource: Resource, since: str) -> AsyncGenerator[tuple[str, Json], None]:
        """Changes since that version, after one OPENED that says the server has answered."""
        seconds = max(1, round(self._settings.watch_timeout))
        query = {
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
            "fieldSelector": resource.field_selector,
        }
        headers = {"Accept": _METADATA.format("")} if resource.metadata_only else {}
        # The server ends the watch on time, so a longer silence means that it is broken. A watch
        # that this process is merely slow to read is not.
        silence = aiohttp.ClientTimeout(connect=seconds + 3, sock_read=seconds + 3)
        async with self._open(
            "GET", self.path(resource), None, query, headers, silence
        ) as response:
            yield "OPENED", {}
            partial = b""
            async for chunk in response.content.iter_any():
                *lines, partial = (partial + chunk).split(b"\n")
                for line in filter(None, lines):
                    await self.background.give_way()
                    event = _parse(line)
                    item = event["object"]
                    if event["type"] == "ERROR":
                        raise error_for(item.get("code", 500), printable(item.get("message", "")))
                    yield event["type"], item

    async def username(self) -> str:
        """Who the API server takes this client for."""
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        try:
            answer = await self.call("POST", _SELF_REVIEWS, review)
        except NotFoundError:
            # Kubernetes 1.27 has no such API. A service account's token names the account.
            return _subject_of(await self._credentials.authorization())
        except DeniedError as error:
            # Everyone may ask this, except of an API server that has yet to load its roles.
            raise UnavailableError(str(error)) from None
        return str(answer["status"]["userInfo"]["username"])

    async def serves(self, resource: Resource) -> bool:
        # Asked first, because without a right to the kind a list gives 403 even if there is no CRD.
        for version in resource.versions:
            with suppress(NotFoundError):
                served = await self.get(f"/apis/{resource.group}/{version}")
                if any(item["name"] == resource.plural for item in served["resources"]):
                    self._served[resource.kind] = version
                    return True
        return False

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        body: Any,
        query: Mapping[str, str] | None,
        extra_headers: Mapping[str, str] | None,
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": f"reactor/{__version__}",
            **(extra_headers or {}),
        }
        rejected = None
        try:
            while True:
                if token := await self._credentials.authorization(rejected):
                    headers["Authorization"] = token
                async with self._session.request(
                    method,
                    self.host + path,
                    params=query,
                    data=None if body is None else orjson.dumps(body),
                    headers=[*headers.items(), *self._impersonation],
                    timeout=timeout,
                    proxy=self._proxy,
                    server_hostname=self._credentials.configuration.tls_server_name,
                    allow_redirects=False,
                ) as response:
                    if response.status < 500:
                        self.answered_at = time.monotonic()
                    if response.status == 401 and rejected is None:
                        rejected = token  # it may have been rotated
                        continue
                    if response.status >= 300:
                        raise await _refusal(response)
                    yield response
                    return
        except (aiohttp.ClientError, TimeoutError, OSError) as error:
            why = printable(str(error)) or "no answer in time"
            raise UnavailableError(f"cannot reach the API server at {self.host}: {why}") from None


def parse_page(data: bytes, resource: Resource) -> Json:
    try:
        page: Json = msgspec.json.decode(data, type=_Page[resource.fields])  # type: ignore[name-defined]
    except msgspec.DecodeError as error:
        why = printable(str(error))
        raise UnavailableError(f"the API server's list cannot be read: {why}") from None
    return page


def _subject_of(bearer_token: str) -> str:
    try:
        claims = base64.urlsafe_b64decode(bearer_token.split(".")[1] + "==")
        return str(orjson.loads(claims)["sub"])
    except (IndexError, KeyError, ValueError):
        raise ReactorError(
            "the webhook cannot learn reactor's own user name; before Kubernetes 1.28, run it "
            "with a service account's token"
        ) from None


def _parse(data: bytes) -> Json:
    try:
        parsed = orjson.loads(data)
    except orjson.JSONDecodeError:
        parsed = None
    if not isinstance(parsed, dict):
        raise UnavailableError("the API server's answer is not a JSON object")
    return parsed


async def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    try:
        message = printable(str(_parse(await response.read())["message"]), 500)
    except (UnavailableError, KeyError):
        message = f"the API server answered {response.status}"
    if response.status == 401:
        message = "the API server rejected the credentials; renew those in the kubeconfig"
    wait = response.headers.get("Retry-After", "")
    seconds = min(float(wait), _LONGEST_RETRY_AFTER) if wait.isdecimal() else 0.0
    return error_for(response.status, message, seconds)


def proxy_for(server: str) -> str | None:
    """As kubectl reads the environment: NO_PROXY may hold address ranges too."""
    address, proxies = urlsplit(server), urllib.request.getproxies()
    for entry in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if ip_address(address.hostname or "") in ip_network(entry.strip(), strict=False):
                return None
    return None if urllib.request.proxy_bypass(address.netloc) else proxies.get(address.scheme)
