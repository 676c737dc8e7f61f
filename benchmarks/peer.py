#!/usr/bin/env python3
"""The peer's snippets, and its dot command, cut off when a figure takes 60 s or dot 2 GB."""

import contextlib
import json
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

CAP = 60
DOT_MEMORY = 2 * 2**30
EMPTY = "digraph {}"


@contextlib.contextmanager
def capped(marker):
    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(CAP)
    try:
        yield
    except TimeoutError:
        Path(marker).write_text("Python out of time")
    finally:
        signal.alarm(0)


def figure(path):
    import onnx
    from onnx_array_api.plotting.dot_plot import to_dot

    start, source, marker = time.monotonic(), EMPTY, f"{path}.figure.capped"
    with capped(marker):
        source = to_dot(onnx.load(path))
    print("//", json.dumps([max(1, CAP - (time.monotonic() - start)), marker]))
    print(source)


def text(path):
    import onnx
    from onnx_array_api.plotting.text_plot import onnx_simple_text_plot

    with capped(f"{path}.text.capped"):
        print(onnx_simple_text_plot(onnx.load(path)))


def dot():
    first, _, source = sys.stdin.read().lstrip().partition("\n")
    seconds, marker = json.loads(first.removeprefix("//"))
    command = ["dot", *sys.argv[1:]]
    # On a large network, dot takes over a gigabyte within seconds.
    resource.setrlimit(resource.RLIMIT_AS, (DOT_MEMORY, DOT_MEMORY))
    try:
        subprocess.run(command, input=source, text=True, timeout=seconds, check=True)
    except subprocess.SubprocessError as error:
        late = isinstance(error, subprocess.TimeoutExpired)
        Path(marker).write_text("dot out of time" if late else f"dot exit {error.returncode}")
        subprocess.run(command, input=EMPTY, text=True)


if __name__ == "__main__":
    dot()
