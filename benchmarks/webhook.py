"""What the webhook adds to an eviction, as the API server's caller and the API server see it."""

import asyncio
import ssl
import statistics
import time
from contextlib import closing

import aiohttp
import orjson

from benchmarks.arena import percentile, row
from harness.world import World

SAMPLES, BURST, CONNECTIONS = 200, 500, 25


def evictions(lab, release, rounds):
    times, bursts = {False: [], True: []}, []
    for has_webhook in (False, True) * rounds:
        with closing(World(lab, release)) as world:
            world.nodes()
            [bystander] = world.deploy("other", budget=False, labels={"enabled": None}).serving()
            [protected] = world.deploy(budget=False).serving()
            (world.start_with_webhook if has_webhook else world.start)()
            for _ in range(SAMPLES):
                began = time.perf_counter()
                assert world.evict(bystander, dryRun=["All"])[0] == 201
                times[has_webhook].append((time.perf_counter() - began) * 1000)
            if has_webhook:
                bursts += asyncio.run(_burst(world, protected))
    without, with_it = (statistics.median(times[side]) for side in (False, True))
    row(
        "An eviction of a pod that has not opted in, median",
        f"{with_it:.1f} ms; {with_it - without:.1f} ms more",
        f"with no webhook: {without:.1f} ms",
        "5 ms more",
        with_it - without <= 5,
    )
    slowest = percentile(bursts, 0.99)
    measure = f"The webhook's answer to {BURST} reviews of a held pod, {CONNECTIONS} at a time"
    row(measure, f"p99 {slowest:.1f} ms", "", "50 ms", slowest < 50)


async def _burst(world, pod):
    request = {"uid": "u", "namespace": world.namespace, "name": pod["metadata"]["name"]}
    review = orjson.dumps({"request": request | {"dryRun": True, "object": {"kind": "Eviction"}}})
    trust = ssl.create_default_context(cafile=world.lab.authority.certificate)
    url, times = world.webhook.url, []

    async def send(session, count):
        for _ in range(count):
            began = time.perf_counter()
            async with session.post(url, data=review, ssl=trust) as response:
                assert not (await response.json())["response"]["allowed"]
            times.append((time.perf_counter() - began) * 1000)

    async with aiohttp.ClientSession() as session:
        for count in (1, BURST // CONNECTIONS):  # the API server keeps its connections open too
            times.clear()
            await asyncio.gather(*(send(session, count) for _ in range(CONNECTIONS)))
    return times
