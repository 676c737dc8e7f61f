"""The local modules that stay loaded from one snippet to the next. Runs in the snippet worker.

A library stays, as importing it twice is slow and may fail. A module beside the page does not.
"""

import builtins
import importlib
import importlib.machinery
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sphinx_onnx.reading import file_states
from sphinx_onnx.reading.file_states import FileQuery, Seen
from sphinx_onnx.snippets.tracking import Footprint, local_path


def _file_of(module: object) -> str | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return local_path(file) if isinstance(file, str) and Path(file).is_absolute() else None


def _root_of(spec: importlib.machinery.ModuleSpec | None) -> Path | None:
    """Return the folder that a top-level module is imported from."""
    places = [*(spec.submodule_search_locations or ()), spec.origin] if spec else []
    return next((Path(file_states.full_path(place)).parent for place in places if place), None)


class Modules:
    """Tracks the local modules that snippets import, and the files that those have read."""

    def __init__(self) -> None:
        # A later snippet gets a loaded module, and all that it read, with no open that we see.
        self.seen: Seen = {}
        self._known = set(sys.modules)
        self._files: set[str] = set()
        self._roots: dict[str, Path] = {}  # of the top-level modules that stay
        builtins.__import__ = self._checking(builtins.__import__)
        importlib.import_module = self._checking(importlib.import_module)

    @property
    def are_outdated(self) -> bool:
        return any(file_states.changes(self.seen, {}))

    def _checking(self, load: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap an import function so that it first unloads a namesake from another folder."""

        def checked(name: str, *args: Any, **keywords: Any) -> Any:
            top = name.partition(".")[0]
            is_relative = any(args[3:4]) or keywords.get("level")
            if top in self._roots and not is_relative:
                found = importlib.machinery.PathFinder.find_spec(top)
                if found and found.origin and _root_of(found) != self._roots[top]:
                    self._unload(self._roots[top])
            return load(name, *args, **keywords)

        return checked

    def _unload(self, root: Path) -> None:
        """Unload the modules that were imported from the folder `root`."""
        tops = {top for top, found in self._roots.items() if found == root}
        self._roots = {top: found for top, found in self._roots.items() if top not in tops}
        for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
            del sys.modules[name]
            self._known.discard(name)

    def sort_out(self, record: Footprint, folder: str) -> dict[str, types.ModuleType]:
        """Note what a snippet imported. Unload and return the modules that do not stay."""
        new = {name: sys.modules[name] for name in sorted(sys.modules.keys() - self._known)}
        sought = {name for names in record.sought.values() for name in names}
        passing = set()
        for top, module in new.items():
            root = _root_of(getattr(module, "__dict__", {}).get("__spec__"))
            if "." in top or root is None or not local_path(root / top):
                continue
            if top in sought and root != Path(folder):
                self._roots[top] = root
            elif _file_of(module) or top in sought:
                passing.add(top)
        unloaded = {n: sys.modules.pop(n) for n in new if n.partition(".")[0] in passing}
        self._known |= new.keys() - unloaded.keys()
        files = {name: file for name, module in new.items() if (file := _file_of(module))}
        # An extension module is loaded with no open.
        loaded = file_states.see(FileQuery("content", file) for file in files.values())
        record.seen = loaded | record.seen
        staying = {file for name, file in files.items() if name not in unloaded}
        self._files |= staying
        kept = record.imports() if staying else {}
        for look, state in record.seen.items():
            if look.path in staying or not self._files.isdisjoint(record.readers.get(look, ())):
                kept[look] = state
        self.seen = kept | self.seen
        return unloaded
