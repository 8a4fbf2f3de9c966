"""A work queue of keys, like client-go's, with priorities.

It merges duplicates, gives a key to one worker at a time, and can add a key after a delay.
"""

import asyncio
import heapq
import itertools
import math

from reactor.model.objects import Key

FIRST, LAST = 0.0, math.inf
NO_DEADLINE = 1e12  # after every deadline, before everything that is not a leaving node
RUNNING = NO_DEADLINE / 2  # added for a move that has begun, so that others begin first


class KeyQueue:
    """Hands out keys, the lowest priority value first.

    A move's deadline, as a Unix time, serves as its priority. So the nearest deadline goes first.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Key]] = []
        self._order = itertools.count()
        self._pending: dict[Key, float] = {}
        self._busy: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._heap_entries = asyncio.Semaphore(0)

    def add(self, key: Key, priority: float = LAST, delay: float = 0.0) -> None:
        """Queue the key, now or after `delay` seconds.

        A key that is queued already keeps the more urgent of the two priorities. Of two delays,
        only the one that ends first is kept.
        """
        if delay > 0:
            self._add_later(key, priority, delay)
        elif key not in self._pending or priority < self._pending[key]:
            self._pending[key] = priority
            self._push_unless_busy(key)

    async def get(self) -> tuple[Key, float]:
        """Wait for the most urgent key, and return it with its priority.

        No other worker gets the key until `done` is called. A delayed `add` of it is cancelled.
        """
        while True:
            await self._heap_entries.acquire()
            priority, _, key = heapq.heappop(self._heap)
            # An entry is outdated if the key was added again with more urgency.
            if key not in self._busy and self._pending.get(key) == priority:
                del self._pending[key]
                self._busy.add(key)
                if timer := self._timers.pop(key, None):
                    timer.cancel()  # the worker sets a new one from what it then sees
                return key, priority

    def done(self, key: Key, pause: float = 0.0) -> None:
        """Hand the key back. No worker gets it during the pause, whatever else changes."""
        if pause > 0:
            asyncio.get_running_loop().call_later(pause, self.done, key)
            return
        self._busy.discard(key)
        if key in self._pending:
            self._push_unless_busy(key)

    def _push_unless_busy(self, key: Key) -> None:
        if key not in self._busy:
            heapq.heappush(self._heap, (self._pending[key], next(self._order), key))
            self._heap_entries.release()

    def _add_later(self, key: Key, priority: float, delay: float) -> None:
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + delay:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(delay, self._timer_fired, key, priority)

    def _timer_fired(self, key: Key, priority: float) -> None:
        del self._timers[key]
        self.add(key, priority)
