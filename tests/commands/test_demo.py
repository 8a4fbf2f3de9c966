import os
import re
import shlex
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.chart import ROOT
from harness.forked import run_cli
from harness.manual import run_as_a_reader, steps
from reactor.lab.processes import clean_environment, wait_for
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


@contextmanager
def kept_demo(folder):
    """Yields what `demo --keep` has printed, and ends it as Ctrl-C would."""
    with start_demo(folder, "--keep", REACTOR_LAB_KAFKA="embedded") as demo:
        output = ""
        try:
            while "until Ctrl-C" not in output:
                line = demo.stdout.readline()
                assert line, output
                output += line
            yield output
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0


def follow_page(name, demo_output):
    kubeconfig, kubectl = (
        re.search(rf"^{what} +(/\S+)", demo_output, re.MULTILINE)[1]
        for what in ("kubeconfig", "kubectl")
    )
    environment = {"KUBECONFIG": kubeconfig}

    def run(command):
        program, *arguments = shlex.split(command)
        if program == "reactor":
            return run_cli(*arguments, environment=environment)
        options = {"capture_output": True, "text": True, "cwd": ROOT, "timeout": 120}
        return subprocess.run(
            [kubectl, *arguments], env=clean_environment(environment), check=False, **options
        )

    for command, shown in steps(name):
        run_as_a_reader(run, command, shown)


def test_the_demo_shows_a_gap_only_without_reactor_and_its_lab_takes_a_database(tmp_path):
    with kept_demo(tmp_path) as output:
        kubeconfig = re.search(r"kubeconfig +(\S+)", output)[1]
        assert "Protected" in run_cli("check", f"--kubeconfig={kubeconfig}").stdout
        follow_page("database.md", output)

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
