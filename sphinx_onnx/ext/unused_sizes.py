"""Warn of a size in `onnx_models` that none of its pattern's models has."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from sphinx_onnx import workers
from sphinx_onnx.diagnostics import Error, shorten
from sphinx_onnx.ext.model_options import files_of, report_setting
from sphinx_onnx.ext.outcomes import extracts_messages
from sphinx_onnx.ext.pages import ModelFile
from sphinx_onnx.ext.tabling import rows_of
from sphinx_onnx.options import Offer, Options

_NOUNS = {"dims": "a dimension", "inputs": "an input"}


def check(app: Sphinx, env: BuildEnvironment) -> None:
    for entry in () if extracts_messages(app.builder) else env.config.onnx_models:
        with contextlib.suppress(Error):  # a pattern with no files has a warning of its own
            for option, name in _unused(env, entry.offer, files_of(env, entry)):
                cause = f"no model of '{shorten(entry.pattern, 80)}' has {_NOUNS[option]}"
                remedy = "onnx-summary shows the names"
                report_setting(app, f"{cause} named '{shorten(name, 80)}'; {remedy}")


def _unused(env: BuildEnvironment, offer: Offer, models: Sequence[Path]) -> list[tuple[str, str]]:
    """Ask a few models at a time, until each name is found. A table has often asked already."""
    sought = [(option, name) for option in _NOUNS for name, _ in getattr(offer, option) if models]
    options = Options(offers=(offer,), common_operators=env.config.onnx_operators)
    while sought and models:
        some, models = models[: workers.THREADS], models[workers.THREADS :]
        for row in rows_of(env, ((ModelFile(path, path.name), options) for path in some)).values():
            if isinstance(row, Error):
                return []  # it may be the one that has them
            sought = [(option, name) for option, name in sought if name not in row.sized[option]]
    return sought
