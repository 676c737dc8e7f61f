"""Calls into long-lived child processes, for work that may hang or crash its interpreter."""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from sphinx_onnx.diagnostics import Bug
from sphinx_onnx.serving import READY, send

T = TypeVar("T")
THREADS = min(4, os.cpu_count() or 1)  # each keeps a process with onnx and its models in it
ENVIRONMENTS: dict[str, dict[str, str]] = {}  # further variables for the workers of a module
_CANCEL_SECONDS = 0.05
_BOOT = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from sphinx_onnx.serving import serve; serve(sys.argv[1])"
)
# Nothing is ever written to a guard, so its read returns only once the parent is gone. As a
# process of its own, it acts even while native code holds the worker's interpreter.
_GUARD = "import os, sys; os.read(0, 1); getattr(os, 'killpg', os.kill)(int(sys.argv[1]), 9)"
_CRASH_SIGNALS = ("SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGTRAP")
_CRASH_STATUSES = {-getattr(signal, name) for name in _CRASH_SIGNALS if hasattr(signal, name)}


class Stopped(Exception):
    """A call ended without an answer. The message completes "It ..."."""


class Expired(Stopped):
    def __init__(self, timeout: float) -> None:
        super().__init__(f"ran for more than {timeout:g} s")


class Killed(Stopped):
    """A signal from outside ended the worker, so the job may not be to blame."""


class Cancelled(BaseException):
    """Another thread ended the worker, because nobody wants the answer any more."""


def search_path() -> list[str]:
    """Return `sys.path` as another process needs it. A conf.py may have put a Path on it."""
    return [os.path.abspath(folder) for folder in sys.path]  # noqa: PTH100


class Worker:
    """One process that runs the functions of one module. What it starts ends with it."""

    def __init__(self, module: str) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._is_cancelled = self._is_ready = False
        defaults = {"PYTHONHASHSEED": "0", **ENVIRONMENTS.get(module, {})}
        self._process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, module, *search_path()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**defaults, **os.environ, "PYTHONIOENCODING": "utf-8"},
            start_new_session=True,
        )
        self._guard = subprocess.Popen(
            [sys.executable, "-ISc", _GUARD, str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        _open.add(self)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: str, *args: object, timeout: float) -> Any:
        """Call a function in the process. Raise `Stopped` if that dies or runs out of time."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._kill()

        timer = threading.Timer(timeout, expire)
        timer.daemon = True
        timer.start()
        try:
            self._is_ready = self._is_ready or any(line.endswith(READY) for line in answers)
            send(requests, (function, args))
            succeeded, value = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            stop = Expired(timeout) if expired.is_set() else self._cause_of_death()
            self.close()
            raise stop from None
        except BaseException:
            self.close()  # its answer would be taken for that of the next call
            raise
        finally:
            timer.cancel()
            timer.join()  # no thread may be running when Sphinx forks
        if not succeeded:
            if isinstance(value, Bug):
                self.close()  # it may have stopped anywhere
            raise value
        return value

    def _cause_of_death(self) -> BaseException:
        if self._is_cancelled:
            return Cancelled()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)  # its pipe closes a moment before it has a status
        self._kill()
        status = self._process.wait()
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2000))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        if status < 0 and status not in _CRASH_STATUSES:
            return Killed(f"was killed by signal {-status}")
        last_words = f" ({lines[-1]})" if lines else ""
        return Stopped(f"ended its process with status {status}{last_words}")

    def _kill(self) -> None:
        with contextlib.suppress(OSError):  # it has ended already
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)

    def cancel(self) -> None:
        self._is_cancelled = True
        self._kill()

    def close(self) -> None:
        if self in _open:
            self._kill()
            self._guard.kill()
            self._process.wait()
            self._guard.wait()
            self.disown()

    def disown(self) -> None:
        """Let go of the processes without ending them."""
        _open.discard(self)
        for stream in (self._guard.stdin, self._process.stdin, self._process.stdout, self._log):
            with contextlib.suppress(OSError):
                assert stream
                stream.close()


_open: set[Worker] = set()
_idle: dict[str, list[Worker]] = {}


def warm(module: str, count: int = 1) -> None:
    """Start workers now, so that their imports overlap with other work."""
    while len(_idle.setdefault(module, [])) < count:
        _idle[module].append(Worker(module))


def call(module: str, function: str, *args: object, timeout: float, alone: bool = False) -> Any:
    """Run a function in a shared worker or, with `alone`, in one of its own.

    A worker that is killed from outside gets one more try.
    """
    with contextlib.suppress(Killed):
        return _call(module, function, args, timeout, alone)
    return _call(module, function, args, timeout, alone)


def _call(module: str, function: str, args: tuple[object, ...], timeout: float, alone: bool) -> Any:
    worker = Worker(module) if alone else _take(module)
    try:
        return worker.call(function, *args, timeout=timeout)
    finally:
        if worker.alive and not alone:
            _idle.setdefault(module, []).append(worker)
        else:
            worker.close()


def _take(module: str) -> Worker:
    """Return an idle worker, or a new one when other threads hold them all."""
    with contextlib.suppress(KeyError, IndexError):
        while not (worker := _idle[module].pop()).alive:
            worker.close()
        return worker
    return Worker(module)


def retire(module: str) -> None:
    """End a module's idle workers, so that the next call starts afresh."""
    retiring = _idle.pop(module, ())
    for worker in retiring:
        worker.cancel()  # so that they end at the same time
    for worker in retiring:
        worker.close()


@contextlib.contextmanager
def in_threads(work: Callable[[Any], T], items: Iterable[object]) -> Iterator[list[Future[T]]]:
    """Start `work` on each item in a pool of threads, and wait for them all on leaving.

    If the block raises, as on Ctrl-C, every call that is under way raises `Cancelled`.
    """
    futures: list[Future[T]] = []
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            futures += (pool.submit(work, item) for item in items)
            yield futures
        except BaseException:
            running = [future for future in futures if not future.cancel()]
            while wait(running, _CANCEL_SECONDS).not_done:
                for worker in list(_open):  # again and again, as a thread may just be starting one
                    worker.cancel()
            raise


@atexit.register
def close_all() -> None:
    for module in list(_idle):
        retire(module)


def _after_fork() -> None:
    """Let go of all workers in a forked child, which must neither use nor hold their pipes."""
    _idle.clear()
    for worker in list(_open):
        worker.disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
