"""A network namespace that has only loopback, for programs that cannot be told where to listen.

As a program, python -m reactor.lab.isolation COMMAND... installs all that a lab with Karpenter
needs, since nothing can be fetched afterwards, and then runs the command in such a namespace.
With --without-karpenter before the command, Karpenter itself is not installed.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

from reactor.lab.programs import LabError, say

COMMAND = (sys.executable, "-m", "reactor.lab.isolation")

_NEW_NETWORK, _NEW_USER = 0x40000000, 0x10000000
_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1
_REQUEST = struct.Struct("16sH22x")
_INSTALL = "from reactor.lab.programs import install_all; install_all(karpenter={})"


def is_isolated() -> bool:
    names = [name for _, name in socket.if_nameindex()]
    return [name for name in names if _interface(_GET_FLAGS, name) & _UP] == ["lo"]


def _isolate() -> None:
    user, group, unshare = os.geteuid(), os.getegid(), ctypes.CDLL(None, use_errno=True).unshare
    try:
        if unshare(_NEW_NETWORK):  # only root may do that without a user namespace
            if unshare(_NEW_NETWORK | _NEW_USER):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        _interface(_SET_FLAGS, "lo", _interface(_GET_FLAGS, "lo") | _UP)
    except OSError as error:
        raise LabError(
            f"cannot make a network namespace ({error.strerror}); allow unprivileged user "
            "namespaces, or run this as root"
        ) from None


def _interface(request: int, name: str, flags: int = 0) -> int:
    with socket.socket() as handle:
        answer = fcntl.ioctl(handle, request, _REQUEST.pack(name.encode(), flags))
    return int(_REQUEST.unpack(answer)[1])


if __name__ == "__main__":
    with_karpenter = sys.argv[1] != "--without-karpenter"
    command = sys.argv[1:] if with_karpenter else sys.argv[2:]
    install = [sys.executable, "-c", _INSTALL.format(with_karpenter)]
    # In a process of its own: installing starts threads, and those rule out a user namespace.
    if failed := subprocess.run(install, check=False).returncode:
        sys.exit(failed)
    try:
        _isolate()
    except LabError as problem:
        say(f"reactor: {problem}")
        sys.exit(1)
    os.execvp(command[0], command)
