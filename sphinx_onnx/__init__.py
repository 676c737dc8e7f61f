"""Figures, listings, decision trees, diffs and model cards of ONNX models in Sphinx."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from sphinx_onnx.api import compare, draw, draw_tree, summarize, tabulate, to_text, tree_to_text
    from sphinx_onnx.diagnostics import Error
    from sphinx_onnx.ext import setup
    from sphinx_onnx.results import Comparison, Figure, ModelTable, Summary

__all__ = [
    "Comparison",
    "Error",
    "Figure",
    "ModelTable",
    "Summary",
    "compare",
    "draw",
    "draw_tree",
    "setup",
    "summarize",
    "tabulate",
    "to_text",
    "tree_to_text",
]
_HOMES = {"setup": "ext", "Error": "diagnostics"} | dict.fromkeys(
    ("Comparison", "Figure", "ModelTable", "Summary"), "results"
)


def __getattr__(name: str) -> Any:
    """Import on first use: every worker process imports this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def _get_sg_image_scraper() -> object:
    """Sphinx-Gallery looks for this name."""
    return importlib.import_module(f"{__name__}.gallery").scrape


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
