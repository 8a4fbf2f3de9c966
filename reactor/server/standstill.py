"""Whether nobody has led and watched for so long that holding a pod does no good."""

import asyncio
import time
from collections.abc import Callable

from reactor.kube.client import Client

_TICK = 0.5
_ANSWER_COUNTS_FOR = 5.0  # kubectl's pause between two tries


class Standstill:
    """It counts only time in which the API server answered, since no drain goes on without it."""

    def __init__(self, client: Client, is_working: Callable[[], bool], takeover: float) -> None:
        self._takeover = takeover
        self._client, self._is_working, self._seconds = client, is_working, 0.0

    @property
    def has_lasted(self) -> bool:
        return self._seconds > self._takeover and not self._is_working()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            if self._is_working():
                self._seconds = 0.0
            elif time.monotonic() - self._client.answered_at < _ANSWER_COUNTS_FOR:
                self._seconds += _TICK
