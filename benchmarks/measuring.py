"""Time a command, and word a ratio."""

import contextlib
import subprocess
import sys
import timeit

import psutil


def seconds(*arguments, repeats=1):
    """Run Python, and return the least time."""
    command = [sys.executable, *arguments]
    return min(
        timeit.repeat(
            lambda: subprocess.run(command, capture_output=True, check=True),
            number=1,
            repeat=repeats,
        )
    )


def megabytes(*arguments):
    """Run Python, and return the peak memory of all its processes together."""
    process, peak = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
    return peak / 2**20


def ratio(label, top, bottom, unit, target):
    return f"{label}: {top:.2f} {unit} / {bottom:.2f} {unit} = {top / bottom:.2f} ({target})"
