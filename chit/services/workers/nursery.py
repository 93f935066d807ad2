"""Forks a worker for each run that it is sent, and ends when the sender hangs up.

Starting Python and importing the interpreter costs more than all else that chit does for a task.
"""

import gc
import json
import os
import signal
import socket
import sys
from importlib import import_module

from chit.ir.stored import program_adapter
from chit.runtime.record.events import Event
from chit.system.journal import adapter


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Nobody waits for a worker.
    work = import_module(sys.argv[2]).work
    program_adapter()  # Or each worker would build its own, and one for each kind of event.
    for event_type in Event.kinds.values():
        adapter(event_type)
    gc.freeze()  # Or each worker's first collection would copy every page.
    with socket.socket(fileno=int(sys.argv[1])) as line:
        while True:
            _, descriptors, _, _ = socket.recv_fds(line, 1, 3)
            if not descriptors:
                return
            if os.fork() == 0:
                break
            for descriptor in descriptors:
                os.close(descriptor)
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    lock, reader, root = descriptors
    os.fchdir(root)
    os.close(root)
    with os.fdopen(reader, "rb") as pipe:
        orders = pipe.read()
    if orders:  # If not, the sender died first.
        work(json.loads(orders) | {"lock": lock})
    sys.stdout.flush()
    os._exit(0)  # Python's own exit frees every module, and so would copy every page.


if __name__ == "__main__":
    main()
