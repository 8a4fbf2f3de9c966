"""The two baselines, as a process: python -m benchmarks.baselines KUBECONFIG BROKER TOPIC HOLD.

With a HOLD of 0 it is the floor: it reads a message and writes replicas, and nothing else. The
message even lists the Deployments, so it needs no cache. With 135 it is the fixed timer of
kubernetes-sigs/karpenter#1021: one replica again that long after the last message.
"""

import asyncio
import ssl
import sys
from pathlib import Path

import aiohttp
import orjson
import uvloop
from aiokafka import AIOKafkaConsumer, TopicPartition

IN_FLIGHT = 16


async def main(kubeconfig, broker, topic, hold):
    config = orjson.loads(Path(kubeconfig).read_bytes())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/merge-patch+json",
        "User-Agent": "baseline",
    }
    trust = ssl.create_default_context(cafile=cluster["certificate-authority"])
    connector = aiohttp.TCPConnector(ssl=trust, limit=IN_FLIGHT, keepalive_timeout=600)
    session = aiohttp.ClientSession(cluster["server"], headers=headers, connector=connector)
    tasks, timers = set(), {}

    async def scale(path, replicas):
        async with session.patch(
            path, data=orjson.dumps({"spec": {"replicas": replicas}})
        ) as reply:
            await reply.read()

    def begin(path, replicas):
        tasks.add(task := asyncio.create_task(scale(path, replicas)))
        task.add_done_callback(tasks.discard)

    async def warm():
        async with session.get("/version") as reply:
            await reply.read()

    await asyncio.gather(*(warm() for _ in range(IN_FLIGHT)))
    consumer = AIOKafkaConsumer(bootstrap_servers=broker, auto_offset_reset="earliest")
    await consumer.start()
    consumer.assign([TopicPartition(topic, number) for number in (0, 1)])
    await consumer.getmany(timeout_ms=200)
    print("reading", flush=True)
    while True:
        for records in (await consumer.getmany(timeout_ms=5000)).values():
            for record in records:
                for path in orjson.loads(record.value).get("targets", ()):
                    begin(path, 2)
                    if timer := timers.get(path):
                        timer.cancel()
                    if hold:
                        timers[path] = asyncio.get_running_loop().call_later(hold, begin, path, 1)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:4], float(sys.argv[4])))
