"""A queue of keys that merges duplicates, gives a key to one worker at a time, and is the timer."""

import asyncio
import heapq
import itertools
import math

from reactor.model.objects import Key

FIRST, LAST = 0.0, math.inf
NO_DEADLINE = 1e12  # after every deadline, before everything that is not a leaving node
RUNNING = NO_DEADLINE / 2  # added for a move that has begun, so that others begin first


class KeyQueue:
    """A lower priority goes first. A deadline is a priority."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Key]] = []
        self._order = itertools.count()
        self._pending: dict[Key, float] = {}
        self._busy: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._turns = asyncio.Semaphore(0)

    def add(self, key: Key, priority: float = LAST, delay: float = 0.0) -> None:
        if delay > 0:
            self._add_later(key, priority, delay)
        elif key not in self._pending or priority < self._pending[key]:
            self._pending[key] = priority
            self._offer(key)

    async def get(self) -> tuple[Key, float]:
        while True:
            await self._turns.acquire()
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
            self._offer(key)

    def _offer(self, key: Key) -> None:
        if key not in self._busy:
            heapq.heappush(self._heap, (self._pending[key], next(self._order), key))
            self._turns.release()

    def _add_later(self, key: Key, priority: float, delay: float) -> None:
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + delay:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(delay, self._ring, key, priority)

    def _ring(self, key: Key, priority: float) -> None:
        del self._timers[key]
        self.add(key, priority)
