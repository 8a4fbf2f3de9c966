"""Leader election on a Lease.

A leader may write until WRITE_WINDOW after it *began* its last successful renewal. A rival waits
the Lease's whole duration after it *saw* that renewal. Both use their own monotonic clock, so the
leader has stopped before the rival starts, whatever their wall clocks say.
"""

import asyncio
import hashlib
import os
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, wait_random

from reactor.kinds.registry import LEASE
from reactor.kinds.resource import Json, moment
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, ConflictError, NotFoundError

log = structlog.get_logger()

DURATION = 15
WRITE_WINDOW = 10.0
_RENEW_EVERY = 2.0
_POLL_EVERY = 0.5
_CALL_TIMEOUT = 3.0
TAKEOVER = DURATION + 5.0
RELEASE_ROLE = "release_"
NOTICED_WITHIN = _RENEW_EVERY + 0.5  # how soon a working leader finds that its Lease was seized


class Lease:
    def __init__(self, client: Client, namespace: str, name: str, role: str = "") -> None:
        self._client, self.namespace, self._name = client, namespace, name
        self.path = client.path(LEASE, namespace, name)
        self._prefix = f"{socket.gethostname()}_{_process_table()}_"
        self.identity = f"{role}{self._prefix}{os.getpid()}_{secrets.token_hex(3)}"
        self.last: Json | None = None
        self._writable_until = 0.0
        self._led_at = time.monotonic()
        self.annotations: Callable[[], dict[str, str]] = dict  # written with each renewal
        self.on_seen: Callable[[Json | None], None] = lambda _: None

    @property
    def is_led(self) -> bool:
        """Whether a service, this one or another, has renewed it as often as it should."""
        return time.monotonic() - self._led_at < 2 * _RENEW_EVERY

    @property
    def held(self) -> bool:
        return time.monotonic() < self._writable_until

    async def acquire(self) -> None:
        """Wait until the Lease is free or has run out, and take it."""
        seen: object = None
        seen_at = 0.0
        while True:
            try:
                spec = await self._read()
                renewal = (spec.get("holderIdentity"), spec.get("renewTime"))
                if renewal != seen:
                    seen, seen_at = renewal, time.monotonic()
                    if renewal[0] and not renewal[0].startswith(RELEASE_ROLE):
                        self._led_at = seen_at
                waited = time.monotonic() - seen_at
                if self._is_free(spec) or waited > spec.get("leaseDurationSeconds", DURATION):
                    await self._write(self.identity, DURATION)
                    return
            except ConflictError:
                pass
            except ApiError as error:
                log.warning("cannot take the lease", error=str(error))
            await asyncio.sleep(_POLL_EVERY)

    async def keep(self) -> None:
        """Renew it. Returns once it is lost."""
        pause = _RENEW_EVERY
        while True:
            await asyncio.sleep(min(pause, self._writable_until - time.monotonic()))
            if not self.held:
                return
            try:
                async with asyncio.timeout(self._writable_until - time.monotonic()):
                    await self._rewrite(self.identity, DURATION)
                pause = _RENEW_EVERY
            except (ApiError, TimeoutError) as error:
                log.warning("cannot renew the lease", error=str(error))
                pause = _POLL_EVERY

    async def release(self) -> None:
        """Let a rival take over at once. The caller has stopped writing."""
        with suppress(ApiError, TimeoutError):
            if self.held:
                async with asyncio.timeout(1.0):
                    await self._rewrite("", DURATION)
        self._writable_until = 0.0

    async def seize(self, duration: int) -> bool:
        """Take it from whoever has it. Says whether there was a leader that may still be alive."""
        return await AsyncRetrying(
            retry=retry_if_exception_type(ConflictError), wait=wait_random(0, _POLL_EVERY)
        )(self._seize_once, duration)

    async def _seize_once(self, duration: int) -> bool:
        spec = await self._read()
        await self._write(self.identity, duration)
        return self.has_living_holder(spec, patience=4 * DURATION)

    def has_living_holder(self, spec: Json, patience: float) -> bool:
        renewed = moment(spec.get("renewTime")) or 0.0
        return not self._is_free(spec) and time.time() - renewed < patience

    async def leave(self, hold: float, remove: bool) -> None:
        """After a seizure: keep everyone out for a while longer, or else give the Lease up."""
        with suppress(ApiError):
            await self._rewrite(self.identity if hold else "", int(hold) or DURATION)
            installed = self.last and self.last["metadata"].get("labels")  # by a chart
            if remove and not hold and not installed:
                await self._client.call("DELETE", self.path)

    async def _rewrite(self, holder: str, duration: int) -> None:
        try:
            await self._write(holder, duration)
        except (ConflictError, NotFoundError):
            # Our own renewal may have landed without a reply, or someone changed a label.
            if (await self._read()).get("holderIdentity") != self.identity:
                self._writable_until = 0.0
                return
            await self._write(holder, duration)

    async def _read(self) -> Json:
        try:
            self.last = await self._client.call("GET", self.path, seconds=_CALL_TIMEOUT)
        except NotFoundError:
            self.last = None
        self.on_seen(self.last)
        return (self.last or {}).get("spec") or {}

    async def _write(self, holder: str, duration: int) -> None:
        began = time.monotonic()
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease = self.last or {"metadata": {"name": self._name}}
        before = lease.get("spec") or {}
        spec = before | {"holderIdentity": holder, "renewTime": now}
        spec["leaseDurationSeconds"] = duration
        if holder and before.get("holderIdentity") != holder:
            spec |= {"acquireTime": now, "leaseTransitions": before.get("leaseTransitions", 0) + 1}
        method, path = "PUT", self.path
        if self.last is None:
            method, path = "POST", self._client.path(LEASE, self.namespace)
        annotations = (lease["metadata"].get("annotations") or {}) | self.annotations()
        body = lease | {"metadata": lease["metadata"] | {"annotations": annotations}, "spec": spec}
        self.last = await self._client.call(method, path, body, seconds=_CALL_TIMEOUT)
        self._writable_until, self._led_at = began + WRITE_WINDOW if holder else 0.0, began

    def _is_free(self, spec: Json) -> bool:
        holder = spec.get("holderIdentity") or ""
        if holder in ("", self.identity):
            return True
        # A process on this machine that no longer exists cannot write, so there is no need to wait.
        pid = holder.removeprefix(self._prefix).partition("_")[0]
        on_this_machine = holder.startswith(self._prefix) and pid.isdecimal()
        return on_this_machine and _HAS_PROC and not Path("/proc", pid).exists()


_HAS_PROC = Path("/proc/1").exists()  # false too where others' processes are hidden


def _process_table() -> str:
    """Equal for two processes only if each can see whether the other is alive."""
    try:
        table = Path("/proc/sys/kernel/random/boot_id").read_text()
        table += os.readlink("/proc/self/ns/pid")
    except OSError:
        table = secrets.token_hex()
    return hashlib.sha256(table.encode()).hexdigest()[:8]
