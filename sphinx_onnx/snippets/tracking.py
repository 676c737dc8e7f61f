"""See which files and local modules a snippet uses. Runs in the snippet worker."""

import contextlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SNIPPET_MODULE = "__sphinx_onnx__"
_INSTALLED = tuple(
    os.path.realpath(str(folder)) + os.sep
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parent.parent,
        *("/dev", "/proc", "/sys"),
    )
)


def _local(path: Any) -> Path | None:
    """Return the full path, links left in, unless a package's version already stands for it."""
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    real = os.path.realpath(os.fsdecode(path))
    derived = "__pycache__" in real or ".egg-info" in real
    return (
        None
        if derived or (real + os.sep).startswith(_INSTALLED)
        else Path(os.fsdecode(path)).absolute()
    )


def _callers() -> Iterator[dict[str, Any]]:
    frame: Any = sys._getframe()
    while frame:
        yield frame.f_globals
        frame = frame.f_back


def _is_local_module(namespace: dict[str, Any]) -> bool:
    return namespace.get("__name__") != SNIPPET_MODULE and bool(_local(namespace.get("__file__")))


class Tracker:
    def __init__(self) -> None:
        self._read: set[Path] | None = None
        self._written: set[Path] = set()
        self._seen_modules = {*sys.modules, SNIPPET_MODULE}
        # Later snippets get these without an import that we could see, so all depend on them.
        self._kept: set[Path] = set()
        self._read_by_modules: set[Path] = set()
        sys.addaudithook(self._audit)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if self._read is None or event not in ("open", "os.listdir", "os.scandir"):
            return
        if (path := _local("." if args[0] is None else args[0])) is None:
            return
        names = (str(caller.get("__name__")) for caller in _callers())
        importing = any(name.startswith(("importlib", "_frozen_importlib")) for name in names)
        if event == "open" and args[2] & (os.O_TRUNC | os.O_EXCL | os.O_APPEND):
            self._written.add(path)
        elif path not in self._written and (event == "open" or not importing):
            # A module may keep what it read, and hand it to a later snippet with no open.
            is_kept = importing or any(map(_is_local_module, _callers()))
            (self._read_by_modules if is_kept else self._read).add(path)

    @contextlib.contextmanager
    def watch(self, folder: str) -> Iterator[set[Path]]:
        """Collect what is read. Modules from `folder` are forgotten: other pages have their own."""
        read: set[Path] = set()
        self._read, self._written, self._read_by_modules = read, set(), set()
        try:
            yield read
        finally:
            self._read = None
            for name in sorted(sys.modules.keys() - self._seen_modules):
                file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
                path = _local(file) if file and Path(file).is_absolute() else None
                beside = Path(folder, name.partition(".")[0])
                if path and (path.is_relative_to(beside) or path == beside.with_suffix(".py")):
                    read.add(path)
                    del sys.modules[name]
                    continue
                self._seen_modules.add(name)
                if path:
                    self._kept.add(path)
            if self._kept:
                self._kept |= self._read_by_modules
            read |= self._read_by_modules | self._kept
