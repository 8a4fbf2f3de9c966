"""Limits a process's CPU as a container's limit would, but with signals and no cgroup.

    python -m harness.cpu_limit PID SHARE

As the kernel does, it gives the process its share of every 100 ms, and then stops it until the next
period. It ends with the process.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

PERIOD, STEP = 0.1, 0.002


def cpu_seconds(pid):
    """Of all its threads. This file has nanoseconds, where /proc/PID/stat has only ticks."""
    files = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def limit(pid, share):
    allowed = cpu_seconds(pid)
    while True:
        ends = time.monotonic() + PERIOD
        # What it overdrew is taken from the next period, and what it left is not carried over.
        allowed = min(allowed, cpu_seconds(pid)) + share * PERIOD
        if cpu_seconds(pid) < allowed:
            os.kill(pid, signal.SIGCONT)
        while time.monotonic() < ends and cpu_seconds(pid) < allowed:
            time.sleep(STEP)
        if time.monotonic() < ends:
            os.kill(pid, signal.SIGSTOP)
            time.sleep(max(0.0, ends - time.monotonic()))


if __name__ == "__main__":
    with suppress(ProcessLookupError, FileNotFoundError):
        limit(int(sys.argv[1]), float(sys.argv[2]))
