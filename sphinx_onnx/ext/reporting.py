"""Typed warnings."""

from sphinx.util import logging

from sphinx_onnx.diagnostics import Bug, Error, Notice, Subtype

logger = logging.getLogger("sphinx_onnx")


def warn(subtype: str, message: str, location: str | None) -> None:
    logger.warning("%s", message, type="onnx", subtype=subtype, location=location)


def report(error: Error, location: str | None) -> None:
    warn(error.subtype.name.lower(), error.told("page"), location)
    if isinstance(error, Bug):
        logger.verbose("%s", error.trace)


def prefixed(error: Error, prefix: str) -> Error:
    """Say what an error is about. A bug stays as it is, with its traceback."""
    return error if isinstance(error, Bug) else Error(error.subtype, prefix + error.told("page"))


def as_error(notice: Notice) -> Error:
    return Error(Subtype[notice.subtype.upper()], notice.message)
