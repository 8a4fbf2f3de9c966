"""Keeps background work from delaying the webhook's answers and the Lease's renewals.

All of reactor runs on one event loop, and the loop has no priorities: in each pass it runs
everything that is ready. An eviction needs several passes, from the TLS handshake to the answer.
If every pass also worked through the watches and the moves, a process that is short of CPU would
answer too late, and the API server would let the pod go.

So all other work calls `give_way` between small steps. Together it gets one short slice in a pass,
however much of it is waiting. The webhook and the Lease never call it, and so come first. Nothing
can starve, since each pass has its slice.
"""

import asyncio
import time

_SLICE = 0.002


class BackgroundWork:
    def __init__(self) -> None:
        self._queue = asyncio.Lock()
        self._slice_ends = 0.0

    @property
    def must_give_way(self) -> bool:
        return time.monotonic() > self._slice_ends

    async def give_way(self) -> None:
        """Returns at once within a slice. Otherwise the caller queues for one of the next."""
        if self.must_give_way:
            async with self._queue:
                await asyncio.sleep(0)
                self._slice_ends = time.monotonic() + _SLICE
