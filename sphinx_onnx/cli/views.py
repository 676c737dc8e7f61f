"""The commands that stand for a directive."""

import argparse
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from sphinx_onnx import results
from sphinx_onnx.api import make_request
from sphinx_onnx.cli.console import check_output, progress, say, show
from sphinx_onnx.commands import TABLE
from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.jobs.formats import FORMATS, JobResult, suffixes_of
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.jobs.unused_options import idle_options
from sphinx_onnx.options import parse_options, specs
from sphinx_onnx.output.engine import Engine
from sphinx_onnx.reading.paths import user_path


def _check_format(output: Path, suffixes: Sequence[str]) -> None:
    if (suffix := output.suffix.lower()) not in suffixes:
        cause = f"this view is text and cannot be a {suffix} file"
        cause = cause if suffix in FORMATS else f"'{output}' names no format"
        listed = f"one of {', '.join(suffixes)}" if suffixes[1:] else suffixes[0]
        raise Error(Subtype.OUTPUT, f"{cause}; end the name in {listed}")


def _for_suffix(request: Request, suffix: str, has_view: bool) -> Request:
    """Choose between a figure and text by the output's suffix, unless --view has chosen."""
    if suffix == ".txt" or (request.command == "diff" and not suffix and not has_view):
        return request.as_text("graph")
    figures = TABLE[request.command].figures
    return request.with_view(figures[0]) if figures and suffix and not has_view else request


def run(arguments: argparse.Namespace, models: Sequence[object]) -> int:
    """Print or save what a command makes of these models, and return the exit status."""
    command, output, verbose = arguments.command, arguments.output, arguments.verbose
    given = {
        name: spec.kind.separator.join(values) if isinstance(spec.default, tuple) else values[-1]
        for name, spec in specs(command).items()
        if (values := getattr(arguments, name))
    }
    suffix = output.suffix.lower() if output else ""
    if command == "diff" and not output and sys.stdout and sys.stdout.isatty():
        given.setdefault("line-width", str(max(40, shutil.get_terminal_size().columns)))
    if output:
        view = parse_options(command, given).view if given.get("view") else ""
        _check_format(output, suffixes_of(command, view))
        inputs = [user_path(p) for p in (*arguments.models, given.get("overlay", ""))]
        check_output(output, inputs, arguments.no_clobber)
    engine = Engine(arguments.dot_command, arguments.layout_timeout)
    with progress(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        request = _for_suffix(make_request(command, models, given), suffix, bool(given.get("view")))
        result = JobResult.done(request, engine, "command")
        if output:
            results.save(result, output)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        say("warning", message)
    for text in (*idle_options(command, request.options), *result.product.idle) if verbose else ():
        say("note", text)
    if not output:
        show(f"{result.drawing.dot.rstrip() if request.draws else result.text}\n")
    if not (command == "diff" and arguments.fail_on):
        return 0
    if result.product.data["differs" if "change" in arguments.fail_on else "breaking"]:
        return 1
    return 2 if any(source.troubles for source in request.sources) else 0
