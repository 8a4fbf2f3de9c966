"""A limit on what compressed batches unpack to.

A kilobyte of zstd can hold 30 MiB, and aiokafka unpacks whatever comes, with no setting for it. One
such batch would kill each leader in turn, so every fetch is measured before aiokafka reads it.
"""

import mmap
import secrets
import struct
from typing import Any

import cramjam
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

MOST_UNPACKED = 8 * 1024 * 1024
STAND_IN_KEY = secrets.token_bytes(16)

# First offset, length of the rest, format, attributes, last offset less the first.
_HEADER = struct.Struct(">qi4xb4xhi34x")
_LENGTH_ENDS = 12
# Snappy shrinks 22 times at most, so the broker's own limit on a batch holds it.
_CODECS: dict[int, Any] = {1: cramjam.gzip, 3: cramjam.lz4, 4: cramjam.zstd}
_scratch = mmap.mmap(-1, MOST_UNPACKED)  # costs only the pages that have been written


def limit_unpacking() -> None:
    fetcher.MemoryRecords = lambda fetched: MemoryRecords(_within_limit(fetched))


def _within_limit(fetched: bytes) -> bytes:
    """The batches that fit; the rest is fetched again. One that never fits gets a stand-in."""
    start = unpacked = 0
    while start + _HEADER.size <= len(fetched):
        first, length, magic, attributes, span = _HEADER.unpack_from(fetched, start)
        end = start + _LENGTH_ENDS + length
        if magic != 2 or not start + _HEADER.size <= end <= len(fetched):
            break
        if codec := _CODECS.get(attributes & 0b111):
            unpacked += _unpacked_size(fetched[start:end], codec)
            if unpacked > MOST_UNPACKED:
                return fetched[:start] or _stand_in(first + span)
        start = end
    return fetched


def _unpacked_size(batch: bytes, codec: Any) -> int:
    try:
        return int(codec.decompress_into(batch[_HEADER.size :], _scratch))
    except cramjam.DecompressionError:
        # aiokafka refuses a damaged batch before it unpacks it.
        return MOST_UNPACKED + 1 if DefaultRecordBatch(batch).validate_crc() else 0


def _stand_in(offset: int) -> bytes:
    builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, batch_size=1024)
    builder.append(0, timestamp=0, key=STAND_IN_KEY, value=None, headers=[])
    return struct.pack(">q", offset) + bytes(builder.build()[8:])
