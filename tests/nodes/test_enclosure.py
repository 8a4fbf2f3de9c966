"""The real nodes can change nothing of the machine's. These tests only read."""

import json
import os
from pathlib import Path

import pytest

from reactor.lab.nodes.commands import run

pytestmark = pytest.mark.nodes


def test_no_user_is_the_machines_root():
    for name in ("uid_map", "gid_map"):
        rows = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
        assert rows
        assert "0" not in [outside for _, outside, _ in rows]
    assert not os.access("/proc/sys/vm/overcommit_memory", os.W_OK)


def test_everything_under_sys_is_read_only():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    modes = {row[3].split(",")[0] for row in mounts if Path(row[1]).is_relative_to("/sys")}
    assert modes == {"ro"}


def test_the_only_links_lead_to_the_workers(cluster):
    links = json.loads(run("ip", "-json", "link", "show", "up"))
    workers = [node.name for node in cluster.workers]
    assert sorted(link["ifname"] for link in links) == sorted(["lo", "nodes", *workers])
