import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.forked import run_cli
from reactor.lab.processes import wait_for
from reactor.lab.service import COMMAND

pytestmark = pytest.mark.lab


def processes_in(folder):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if str(folder).encode() in (entry / "cmdline").read_bytes():
                found.append(entry.name)
        except OSError:
            continue
    return found


def start_demo(folder, *flags, **variables):
    # If the lab read this kubeconfig, it would fail.
    environment = os.environ | {"TMPDIR": str(folder), "KUBECONFIG": "/nonexistent"} | variables
    pipe, merged = subprocess.PIPE, subprocess.STDOUT
    return subprocess.Popen(
        [*COMMAND, "demo", *flags], env=environment, stdout=pipe, stderr=merged, text=True
    )


def test_the_demo_shows_a_gap_without_reactor_and_none_with_it_and_cleans_up(tmp_path):
    with start_demo(tmp_path, "--keep", REACTOR_LAB_KAFKA="embedded") as demo:
        output = ""
        try:
            while "until Ctrl-C" not in output:
                line = demo.stdout.readline()
                assert line, output
                output += line
            kubeconfig = re.search(r"kubeconfig +(\S+)", output)[1]
            assert "Protected" in run_cli("check", f"--kubeconfig={kubeconfig}").stdout
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0

    assert output.count("Using librdkafka's embedded broker") == 1
    without, protected = map(float, re.search(r"downtime +(\S+) s +(\S+) s", output).groups())
    assert (without >= 3, protected) == (True, 0)
    assert re.search(r"pods started +1 +1", output)
    assert re.search(r"reactor-bridge +publish.*\n.*surge", output)
    assert (processes_in(tmp_path), list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_lab_that_is_stopped_while_it_starts_leaves_no_process(tmp_path, number):
    with start_demo(tmp_path, REACTOR_LAB_KAFKA="embedded") as demo:
        wait_for(lambda: len(processes_in(tmp_path)) >= 2, "etcd and the API server", 240)

        demo.send_signal(number)

        assert "Traceback" not in demo.communicate()[0]
        assert demo.returncode == (130 if number == signal.SIGINT else -number)
    wait_for(lambda: not processes_in(tmp_path), "the lab's processes to end")
