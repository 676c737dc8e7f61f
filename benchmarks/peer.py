#!/usr/bin/env python3
"""The peer's snippets, and its dot command, each cut off when a figure has taken 60 s."""

import contextlib
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

CAP = 60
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
        Path(marker).touch()
    finally:
        signal.alarm(0)


def figure(path):
    import onnx
    from onnx_array_api.plotting.dot_plot import to_dot

    start, dot, marker = time.monotonic(), EMPTY, f"{path}.figure.capped"
    with capped(marker):
        dot = to_dot(onnx.load(path))
    print("//", json.dumps([max(1, CAP - (time.monotonic() - start)), marker]))
    print(dot)


def text(path):
    import onnx
    from onnx_array_api.plotting.text_plot import onnx_simple_text_plot

    with capped(f"{path}.text.capped"):
        print(onnx_simple_text_plot(onnx.load(path)))


if __name__ == "__main__":
    first, _, source = sys.stdin.read().lstrip().partition("\n")
    seconds, marker = json.loads(first.removeprefix("//"))
    command = ["dot", *sys.argv[1:]]
    try:
        sys.exit(subprocess.run(command, input=source, text=True, timeout=seconds).returncode)
    except subprocess.TimeoutExpired:
        Path(marker).touch()
        subprocess.run(command, input=EMPTY, text=True)
