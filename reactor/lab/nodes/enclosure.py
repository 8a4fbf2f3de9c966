"""Namespaces in which a kubelet believes that it is root, and can change nothing outside.

As a program, python -m reactor.lab.nodes.enclosure COMMAND... gathers what real nodes need, and
then runs the command there. It has no link out, a read-only /sys, and its files in memory. When
the command or this program ends, the kernel ends every process in it.
"""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from reactor.lab.nodes import supplies
from reactor.lab.nodes.identity import choose_identity, uncover
from reactor.lab.programs import LabError, cache_folder, say

COMMAND = (sys.executable, "-m", "reactor.lab.nodes.enclosure")
SCRATCH = Path("/run/lab")

_NEW_MOUNTS, _NEW_USER, _PR_SET_PDEATHSIG = 0x20000, 0x10000000, 1
_UNSHARE = "unshare --mount --net --uts --ipc --pid --fork --kill-child --mount-proc"
_FURNISH = f"""
for folder in /run /var/lib /var/cache; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mkdir {SCRATCH}
findmnt --raw --noheadings --submounts --output TARGET /sys | while read -r folder; do
    mount -o remount,bind,ro "$folder"
done
ip link set lo up
exec "$@"
"""
_PASSED_ON = ("TERM", "LANG", "COLUMNS", "NO_COLOR", "CI")
_libc = ctypes.CDLL(None, use_errno=True)


def is_enclosed() -> bool:
    return os.environ.get("TMPDIR") == str(SCRATCH) and SCRATCH.is_dir()


def run_enclosed(command: Sequence[str]) -> int:
    """Call it in a process that has started no thread."""
    _end_with_parent()
    identity, environment = choose_identity(), _environment()
    # In a process of its own, since installing starts threads.
    if failed := subprocess.run([sys.executable, "-m", supplies.__name__], check=False).returncode:
        return failed
    if os.geteuid() == 0:
        _unshare(_NEW_MOUNTS)
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        uncover([supplies.CLONE, cache_folder(), Path(sys.prefix), Path(sys.base_prefix)])
    if not (child := os.fork()):
        _enter([*_UNSHARE.split(), "sh", "-ec", _FURNISH, "sh", *command], environment)
    if os.WIFSTOPPED(status := os.waitpid(child, os.WUNTRACED)[1]):
        identity.give_to(child)
        os.kill(child, signal.SIGCONT)
        status = os.waitpid(child, 0)[1]
    return os.waitstatus_to_exitcode(status)


def _enter(command: list[str], environment: dict[str, str]) -> NoReturn:
    _end_with_parent()
    _unshare(_NEW_USER)
    signal.raise_signal(signal.SIGSTOP)  # until the parent has mapped the ids
    os.setgroups([])
    os.setresgid(0, 0, 0)
    os.setresuid(0, 0, 0)
    _end_with_parent()  # again, since a change of user cancels it
    os.execvpe(command[0], command, environment)


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {
        "PATH": supplies.SEARCH_PATH,
        "HOME": str(SCRATCH),
        "TMPDIR": str(SCRATCH),
        "XDG_CACHE_HOME": str(cache_folder().parent),
    }


def _unshare(flags: int) -> None:
    if _libc.unshare(flags):
        reason = os.strerror(ctypes.get_errno())
        raise LabError(f"cannot make a namespace ({reason}); allow unprivileged user namespaces")


def _end_with_parent() -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


if __name__ == "__main__":
    try:
        sys.exit(run_enclosed(sys.argv[1:]))
    except LabError as problem:
        say(f"reactor: {problem}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
