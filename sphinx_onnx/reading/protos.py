"""onnx's message classes and operator schemas, without the rest of the package.

`import onnx` takes about as long as a whole Sphinx build, nearly all of it for ml_dtypes. Only text
formats and rare element types need that, and they import onnx when they are met.
"""

import contextlib
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import TYPE_CHECKING


def _alone(name: str) -> ModuleType:
    """Load a module of onnx, under its own name so that a later `import onnx` takes it over."""
    package = importlib.util.find_spec("onnx")
    folders = package.submodule_search_locations if package else None
    spec = importlib.machinery.PathFinder.find_spec(name, folders)
    if "onnx" in sys.modules or not (spec and spec.loader):
        return importlib.import_module(name)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules[name] = module
    return module


def _classes_and_schemas() -> tuple[ModuleType, ModuleType]:
    """These modules are private to onnx, so any release may move or change them."""
    with contextlib.suppress(ImportError, AttributeError):
        classes, native = _alone("onnx.onnx_ml_pb2"), _alone("onnx.onnx_cpp2py_export").defs
        if hasattr(classes, "ModelProto") and hasattr(native, "get_schema"):
            return classes, native
    return importlib.import_module("onnx"), importlib.import_module("onnx.defs")


if TYPE_CHECKING:
    import onnx as pb
    from onnx.onnx_cpp2py_export import defs
else:
    pb, defs = _classes_and_schemas()

__all__ = ["defs", "pb"]
