"""Runs a program in a network namespace of its own, because another needs the same fixed port.

    python -m harness.neighbours.own_ports PORT COMMAND...

The namespace has only loopback. Connections to PORT there are relayed to the lab's PORT.
"""

import os
import socket
import sys
import threading
from contextlib import suppress

from reactor.lab.isolation import _isolate
from reactor.lab.processes import LOOPBACK


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _relay(listener, port):
    while True:
        inside, _ = listener.accept()
        outside = socket.create_connection((LOOPBACK, port))
        for ends in ((inside, outside), (outside, inside)):
            threading.Thread(target=_copy, args=ends, daemon=True).start()


def main(port, command):
    to_relay, to_program = socket.socketpair()
    if os.fork() == 0:  # the relay, which stays in the lab's namespace
        to_relay.close()
        _, [descriptor], _, _ = socket.recv_fds(to_program, 1, 1)
        listener = socket.socket(fileno=descriptor)
        threading.Thread(target=_relay, args=(listener, port), daemon=True).start()
        to_program.recv(1)  # returns when the program has ended
        return
    _isolate()
    with socket.create_server((LOOPBACK, port)) as listener:
        socket.send_fds(to_relay, [b"."], [listener.fileno()])
    to_relay.set_inheritable(True)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
