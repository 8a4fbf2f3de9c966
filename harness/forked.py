"""reactor as a process forked from one that has already imported it.

The tests start it hundreds of times, and importing its libraries anew would take much of their
time. The demo, the image's test, the benchmarks and the soak start it from nothing.
"""

import multiprocessing.connection
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from reactor.lab.processes import clean_environment
from reactor.lab.service import COMMAND, Service

_LONGEST_COMMAND = 180
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["reactor.cli", "reactor.app", __name__])


class Fork:
    """The part of `subprocess.Popen` that the lab uses."""

    def __init__(self, arguments, environment, stdout, stderr):
        self._arguments, self._lock = arguments, threading.Lock()
        given = (arguments, clean_environment(environment), stdout, stderr)
        self._process = _forks.Process(target=_run, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with self._lock:  # the exit code can be read only once
            return self._process.exitcode

    def wait(self, timeout=None):
        multiprocessing.connection.wait([self._process.sentinel], timeout)
        if (code := self.poll()) is None:
            raise subprocess.TimeoutExpired(self._arguments, timeout)
        return code

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class ForkedService(Service):
    def start(self):
        self.log.touch()
        self._child = Fork(self.command[len(COMMAND) :], self._environment, self.log, self.log)


def run_afresh(*arguments, environment=None, stdin=""):
    return subprocess.run(
        [*COMMAND, *arguments],
        env=clean_environment(environment),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=_LONGEST_COMMAND,
        check=False,
    )


def run_cli(*arguments, environment=None):
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        fork = Fork(arguments, environment, stdout, stderr)
        try:
            code = fork.wait(_LONGEST_COMMAND)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(arguments, code, stdout.read_text(), stderr.read_text())


def _run(arguments, environment, stdout, stderr):
    from reactor.cli import main

    os.setsid()  # Ctrl-C is the lab's to handle
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    for stream, path in ((sys.stdout, stdout), (sys.stderr, stderr)):
        with path.open("ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["reactor", *arguments]
    main()


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os._exit(1)
