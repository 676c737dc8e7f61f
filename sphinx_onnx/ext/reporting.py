"""Typed warnings."""

from sphinx.util import logging

from sphinx_onnx.diagnostics import Bug, Error

logger = logging.getLogger("sphinx_onnx")


def warn(subtype: str, message: str, location: str | None) -> None:
    logger.warning("%s", message, type="onnx", subtype=subtype, location=location)


def report(error: Error, location: str | None) -> None:
    warn(error.subtype.name.lower(), error.told("page"), location)
    if isinstance(error, Bug):
        logger.verbose("%s", error.trace)
