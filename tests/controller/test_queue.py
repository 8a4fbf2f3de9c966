import asyncio

from reactor.bridge import Outbox, Parcel
from reactor.controller.queue import KeyQueue
from reactor.model.notices import Cause, Notice, Subject


async def drain(queue):
    keys = []
    while True:
        getting = asyncio.ensure_future(queue.get())
        for _ in range(5):
            await asyncio.sleep(0)
        if getting.cancel():
            await asyncio.sleep(0)
            return keys
        keys.append(getting.result()[0])


def test_the_queue_merges_duplicates_and_serves_the_nearest_deadline_first():
    async def scenario():
        queue = KeyQueue()
        for key, priority in (("idle", 9), ("late", 5), ("late", 7), ("soon", 8), ("soon", 1)):
            queue.add(key, priority)
        assert await drain(queue) == ["soon", "late", "idle"]

    asyncio.run(scenario())


def test_a_key_is_with_one_worker_at_a_time_and_no_wake_up_is_lost():
    async def scenario():
        queue = KeyQueue()
        queue.add("a")
        assert await drain(queue) == ["a"]
        queue.add("a")
        assert await drain(queue) == []
        queue.done("a")
        assert await drain(queue) == ["a"]

    asyncio.run(scenario())


def test_the_earlier_of_two_timers_rings():
    async def scenario():
        queue = KeyQueue()
        queue.add("a", delay=3600), queue.add("a", delay=0.01), queue.add("a", delay=3600)
        assert (await asyncio.wait_for(queue.get(), 60))[0] == "a"

    asyncio.run(scenario())


def parcel(node, cause, expires=100.0):
    return Parcel(Notice(cause, Subject("Node", node), "", 0), b"", 0.0, expires)


def test_a_full_outbox_drops_the_least_pressing_and_repeats_take_no_room():
    outbox = Outbox(capacity=3)
    outbox.put(parcel("spot", Cause.INTERRUPTION))
    for number in range(50):
        outbox.put(parcel(f"n{number}", Cause.BLOCKED))
        outbox.put(parcel("drained", Cause.DRAIN, expires=100.0 + number))

    assert [p.notice.subject.name for p in outbox.due(0, 10)] == ["spot", "drained", "n49"]
    assert [p.expires for p in outbox.due(120, 10)] == [149]


def test_a_repeat_that_arrives_while_the_first_is_being_sent_is_kept():
    outbox, first, repeat = Outbox(), parcel("a", Cause.DRAIN), parcel("a", Cause.DRAIN, 200)
    outbox.put(first), outbox.put(repeat), outbox.sent(first)
    assert outbox.due(0, 10) == [repeat]
