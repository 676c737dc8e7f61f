"""What runs in a worker process. Each worker imports it, so it imports little."""

import contextlib
import gc
import importlib
import os
import pickle
import sys
from typing import IO

from sphinx_onnx.diagnostics import Error, own_bugs

READY = b"\0the worker is ready\n"  # what comes before it was printed as Python started


def send(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    stream.flush()


def serve(module_name: str) -> None:
    """Answer calls until the parent is gone."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)  # what the work prints must not mix with the answers
    answers.write(READY)
    answers.flush()
    if sys.platform != "win32":  # or a forked child would hide this process's end
        os.register_at_fork(after_in_child=answers.close)
    gc.disable()  # imports make no garbage
    with contextlib.suppress(Exception):  # raised again below, where it can be answered
        importlib.import_module(module_name)
    gc.enable()
    while requests.peek(1):
        try:
            with own_bugs():
                function, args = pickle.load(requests)
                module = importlib.import_module(module_name)
                send(answers, (True, getattr(module, function)(*args)))
        except Error as error:
            send(answers, (False, error))
