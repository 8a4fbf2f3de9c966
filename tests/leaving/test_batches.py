"""aiokafka has no limit on what a batch unpacks to, so reactor replaces one name inside it."""

import inspect

import aiokafka
from aiokafka.consumer import fetcher


def test_aiokafka_still_unpacks_every_fetch_through_the_name_that_reactor_replaces():
    uses = [
        line.strip() for line in inspect.getsource(fetcher).splitlines() if "MemoryRecords" in line
    ]
    assert (aiokafka.__version__.rpartition(".")[0], uses) == (
        "0.15",
        [
            "from aiokafka.record.memory_records import MemoryRecords",
            "records = MemoryRecords(part_data[-1])",
        ],
    ), "read reactor/kafka/batches.py against this aiokafka, and drop it if a setting has come"
