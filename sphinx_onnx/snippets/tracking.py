"""Record what a snippet reads, looks for and writes. Runs in the snippet worker."""

import contextlib
import functools
import importlib.util
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import onnx

from sphinx_onnx.diagnostics import own_bugs
from sphinx_onnx.reading import file_states
from sphinx_onnx.reading.file_states import FileQuery, Seen

_UNTRACKED = tuple(
    spell(str(folder)) + os.sep
    for spell in (os.path.abspath, os.path.realpath)
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parent.parent,
        *("/dev", "/proc", "/sys"),
    )
)


def local_path(path: object) -> str | None:
    """Return the full path, unless it is no file or an installed package stands for it."""
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    full = file_states.full_path(os.fsdecode(path))
    is_untracked = (full + os.sep).startswith(_UNTRACKED) and not full.startswith("/dev/shm/")
    return None if is_untracked or ".egg-info" in full else full


@dataclass
class Footprint:
    """The files that one piece of code read, looked for and wrote, each as it first saw it."""

    seen: Seen = field(default_factory=dict)
    readers: dict[FileQuery, set[str]] = field(default_factory=dict)  # the code files on the stack
    written: set[str] = field(default_factory=set)
    sought: dict[str, set[str]] = field(default_factory=dict)  # module names, by folder
    _offered: dict[str, list[str]] = field(default_factory=dict)  # by those folders

    def is_own(self, path: str) -> bool:
        """Tell whether the code itself wrote this path, or a folder above it."""
        return path in self.written or not self.written.isdisjoint(map(str, Path(path).parents))

    def seek(self, folder: str, name: str) -> None:
        if folder not in self.sought:
            self.sought[folder], self._offered[folder] = set(), file_states.importable(Path(folder))
        self.sought[folder].add(name)

    def imports(self) -> Seen:
        """Return the state of the modules that it looked for, by folder."""
        return {
            FileQuery("modules", folder, " ".join(sorted(names))): file_states.modules_state(
                self._offered[folder], names
            )
            for folder, names in self.sought.items()
        }

    def left(self) -> Seen:
        """Return how the files and folders that it made look now."""
        made = [path for path in sorted(self.written) if Path(path).exists()]
        contents = (FileQuery("content", path) for path in made if Path(path).is_file())
        return file_states.see([*contents, *(FileQuery("presence", path) for path in made)])


class Tracker:
    """Hooks into the whole process, for good: audit events, tests of files, imports and onnx."""

    def __init__(self) -> None:
        self._record: Footprint | None = None
        self._busy = threading.local()  # our own look at a file is not the snippet's
        sys.addaudithook(self._audit)
        sys.meta_path.insert(0, self)
        # These raise no audit event. In Python 3.10, pathlib holds its own reference to os.stat.
        for name in ("stat", "lstat", "access", "readlink"):
            self._intercept(os, name, _test)
        self._intercept(Path, "stat", _test)
        native = onnx.onnx_cpp2py_export
        self._intercept(native.checker, "check_model_path", _read)
        self._intercept(native.shape_inference, "infer_shapes_path", _infer_shapes)
        if hasattr(native.checker, "_open_external_data"):  # an older onnx opens it in Python
            self._intercept(native.checker, "_open_external_data", _open_external_data)

    @contextlib.contextmanager
    def watch(self) -> Iterator[Footprint]:
        self._record = Footprint()
        try:
            yield self._record
        finally:
            self._record = None

    def _tell(self, observe: Callable[..., None], *args: Any) -> None:
        """Call `observe` with the current footprint, if any, unless the access is our own."""
        record = self._record
        if record is not None and not getattr(self._busy, "now", False):
            self._busy.now = True
            try:
                observe(record, *args)
            except OSError:
                raise  # the snippet's own call would meet it too
            except Exception:
                with own_bugs():
                    raise
            finally:
                self._busy.now = False

    def _intercept(self, owner: object, name: str, observe: Callable[..., None]) -> None:
        """Patch the function `name` of `owner` so that `observe` sees its arguments first."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def intercepted(*args: Any, **keywords: Any) -> Any:
            if args and keywords.get("dir_fd") is None:
                self._tell(observe, *args)
            return original(*args, **keywords)

        setattr(owner, name, intercepted)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in able:  # shutil asks these sets what it may pass
                able.add(intercepted)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        match event:
            case "open":
                self._tell(_open, args[0], args[2])
            case "os.listdir" | "os.scandir":
                # Imports and package metadata list every folder on the path; see find_spec.
                if "importlib" not in sys._getframe(1).f_globals.get("__name__", ""):
                    self._tell(_read, "." if args[0] is None else args[0])
            case "os.mkdir" | "os.remove" | "os.rename" if args[-1] not in (None, -1):
                pass  # the name is within an open folder, as when a scratch tree is cleared
            case "os.mkdir":
                self._tell(_make_folder, args[0])
            case "os.remove":
                self._tell(_remove, args[0])
            case "os.rename" | "os.link":
                self._tell(_read, args[0])
                self._tell(_write, args[1])
            case "os.symlink":
                self._tell(_write, args[1])

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Find nothing, but note where the import looks: a module may appear there later."""
        self._tell(_seek, name.rpartition(".")[2], sys.path if path is None else path)


def _test(record: Footprint, path: object, *_: object) -> None:
    _look(record, "presence", path)


def _read(record: Footprint, path: object, *_: object) -> None:
    _look(record, "content", path)


def _infer_shapes(record: Footprint, source: object, target: object, *_: object) -> None:
    _read(record, source)
    _write(record, target or source)


def _open_external_data(record: Footprint, base: str, name: str, _: str, reads: bool) -> None:
    _open(record, Path(base, name), os.O_RDONLY if reads else os.O_WRONLY | os.O_CREAT)


def _look(record: Footprint, how: Literal["content", "presence"], given: object) -> None:
    """Record a file's state when the snippet first asks, and which code files asked."""
    if (path := local_path(given)) is None or record.is_own(path):
        return
    look = FileQuery(how, path)
    if look not in record.seen:
        record.seen[look] = file_states.state_of(look)
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        record.readers.setdefault(look, set()).add(frame.f_code.co_filename)


def _open(record: Footprint, given: object, flags: int) -> None:
    """Record the opening of a file as a read, a write or both. Appending to a log is neither."""
    is_log = flags & os.O_APPEND and flags & os.O_WRONLY
    if is_log or (path := local_path(given)) is None:
        return
    if path.endswith(".pyc") and "__pycache__" in path:
        _open_bytecode(record, path)
        return
    starts_empty = flags & os.O_TRUNC or (flags & os.O_CREAT and not Path(path).exists())
    if not starts_empty:
        _read(record, path)
    if flags & (os.O_WRONLY | os.O_RDWR) and not Path(path).is_dir():
        _write(record, path)


def _open_bytecode(record: Footprint, path: str) -> None:
    """Record a read of the source of a .pyc file, and refuse the .pyc if it may be stale.

    Python checks the source only by its size and its second.
    """
    with contextlib.suppress(ValueError):  # not named as Python names it
        source = importlib.util.source_from_cache(path)
        _read(record, source)
        compiled, edited = file_states.stamp_of(path), file_states.stamp_of(source)
        if compiled and edited and edited.changed >= compiled.modified:
            raise FileNotFoundError(path)  # the import then compiles the source


def _write(record: Footprint, given: object) -> None:
    if path := local_path(given):
        record.written.add(path)
        record.seen.pop(FileQuery("presence", path), None)  # it only asked whether to make room


def _make_folder(record: Footprint, given: object) -> None:
    if (path := local_path(given)) and not Path(path).exists():
        _write(record, path)


def _remove(record: Footprint, given: object) -> None:
    if path := local_path(given):
        _write(record, path)
        record.seen.pop(FileQuery("content", path), None)  # a scratch file that native code made


def _seek(record: Footprint, name: str, folders: Sequence[str]) -> None:
    for folder in filter(None, map(local_path, folders)):
        if not record.is_own(folder):
            record.seek(folder, name)
