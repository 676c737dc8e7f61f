"""What the command prints, and the files that it may write."""

import contextlib
import errno
import itertools
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from sphinx_onnx.diagnostics import Bug, Error, Subtype, shorten

PROGRAM = "sphinx-onnx"


def show(text: str) -> None:
    """Write to standard output. A reader that has gone away is no error."""
    if sys.stdout is None:
        raise Error(Subtype.OUTPUT, "standard output is closed; give a file with -o")
    try:
        print(text, end="", flush=True)
    except OSError as error:
        # Or Python would try again as it ends, and print more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as head has seen enough. Windows says so with EINVAL.
        if not (isinstance(error, BrokenPipeError) or error.errno == errno.EINVAL):
            message = f"standard output cannot be written ({error.strerror}); check where it goes"
            raise Error(Subtype.OUTPUT, message) from None


def say(kind: str, message: str) -> None:
    print(f"{PROGRAM}: {kind}: {message}", file=sys.stderr)


def report(error: Error, verbose: bool) -> None:
    if verbose and isinstance(error, Bug):
        print(error.trace, end="", file=sys.stderr)
    say("error", error.told("command"))


@contextlib.contextmanager
def progress(doing: str) -> Iterator[None]:
    """On a terminal, say what is being done and count the seconds, from the first one on."""
    done = threading.Event()

    def tick() -> None:
        line, width = "", shutil.get_terminal_size().columns - 1  # a wrapped line would stay
        for seconds in itertools.count(1):
            if done.wait(1):
                break
            line = f"{PROGRAM}: {shorten(doing, max(10, width - 25))}, {seconds} s"[:width]
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * width}\r", end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick if sys.stderr.isatty() else None)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def check_output(output: Path, inputs: Sequence[Path], no_clobber: bool) -> None:
    """Raise if `output` is one of the inputs or, with `no_clobber`, exists."""
    if os.path.lexists(output) and no_clobber:
        raise Error(
            Subtype.OUTPUT, f"'{output}' exists; choose another name, or leave out --no-clobber"
        )
    for path in inputs:
        with contextlib.suppress(OSError, ValueError):  # reading or writing it will say why
            if output.samefile(path):
                raise Error(Subtype.OUTPUT, f"'{output}' is an input; choose another name")
