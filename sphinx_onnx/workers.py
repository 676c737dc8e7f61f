"""Calls into long-lived child processes, for work that may hang or crash its interpreter."""

import atexit
import contextlib
import faulthandler
import importlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from typing import IO, Any

from sphinx_onnx.diagnostics import Error

_BOOT = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from sphinx_onnx.workers import serve; serve(sys.argv[1])"
)


class Stopped(Exception):
    """A call ended without an answer. The message completes "It ..."."""


class Expired(Stopped):
    def __init__(self, timeout: float) -> None:
        super().__init__(f"ran for more than {timeout:g} s")


class Worker:
    """One process that runs the functions of one module."""

    def __init__(self, module: str) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, module, *(os.path.abspath(p) for p in sys.path)],  # noqa: PTH100
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={"PYTHONHASHSEED": "0", **os.environ, "PYTHONIOENCODING": "utf-8"},
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: str, *args: object, timeout: float) -> Any:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        timer = threading.Timer(timeout, self._process.kill)
        timer.start()
        try:
            _send(requests, (function, args, timeout))
            succeeded, value = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            stop = Expired(timeout) if timer.finished.wait(0.05) else Stopped(self._last_words())
            self.close()
            raise stop from None
        except BaseException:
            self.close()  # its answer would be taken for that of the next call
            raise
        finally:
            timer.cancel()
            timer.join()  # no thread may be running when Sphinx forks
        if not succeeded:
            raise value
        return value

    def _last_words(self) -> str:
        self._process.kill()
        status = self._process.wait()
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2000))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return f"ended its process with status {status}" + (f" ({lines[-1]})" if lines else "")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._process.stdin, self._process.stdout, self._log):
            with contextlib.suppress(OSError):
                assert stream
                stream.close()


# By process id too: a forked Sphinx reader must not talk through its parent's pipes.
_idle: dict[tuple[int, str], list[Worker]] = {}


def _pool(module: str) -> list[Worker]:
    return _idle.setdefault((os.getpid(), module), [])


def warm(module: str) -> None:
    """Start a worker now, so that its imports overlap with other work."""
    if not _pool(module):
        _pool(module).append(Worker(module))


def call(module: str, function: str, *args: object, timeout: float) -> Any:
    """Run a function in an idle worker, or in a new one when other threads hold them all."""
    try:
        worker = _pool(module).pop()
    except IndexError:
        worker = Worker(module)
    if not worker.alive:
        worker.close()
        worker = Worker(module)
    try:
        return worker.call(function, *args, timeout=timeout)
    finally:
        if worker.alive:
            _pool(module).append(worker)


@atexit.register
def close_all() -> None:
    for pid, module in list(_idle):
        if pid == os.getpid():
            for worker in _idle.pop((pid, module)):
                worker.close()


def _send(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _end_with_parent(requests: IO[bytes], at_once: bool) -> None:
    """During a call the pipe stirs only when it closes, and on Linux that can end the process."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(requests, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(requests, fcntl.F_SETFL, os.O_ASYNC * at_once)


def serve(module_name: str) -> None:
    """Answer calls until the parent is gone."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the work prints must not mix with the answers
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(requests))
        finally:
            os._exit(0)

    module = importlib.import_module(module_name)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, args, timeout = inbox.get()
        # Native code can starve the listener; this timer needs no interpreter lock.
        faulthandler.dump_traceback_later(timeout + 1, exit=True, file=2)
        _end_with_parent(requests, True)
        try:
            answer = True, getattr(module, function)(*args)
        except Error as error:
            answer = False, error
        except Exception as error:
            answer = False, Stopped(f"failed with {type(error).__name__}: {str(error)[:300]}")
        faulthandler.cancel_dump_traceback_later()
        _end_with_parent(requests, False)
        _send(answers, answer)
        del args, answer
