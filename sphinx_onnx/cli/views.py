"""The commands that stand for a directive."""

import argparse
import contextlib
import shutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from sphinx_onnx.api import make_request, table_result
from sphinx_onnx.cli.console import check_output, progress, say, show
from sphinx_onnx.commands import TABLE
from sphinx_onnx.diagnostics import Error, Subtype, printable
from sphinx_onnx.jobs.documents import files_of
from sphinx_onnx.jobs.formats import FORMATS, JobResult, suffixes_of
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.jobs.unused_options import idle_options
from sphinx_onnx.options import parse_options, specs
from sphinx_onnx.output.engine import Engine
from sphinx_onnx.reading.paths import user_path
from sphinx_onnx.results import write_files

_DOING = {"dot": "drawing", "diff": "comparing", "summary": "counting", "table": "counting"}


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


def _given(arguments: argparse.Namespace) -> dict[str, str]:
    """Return the options as typed. Lists add up, and of any other value the last holds."""
    return {
        name: spec.kind.separator.join(values) if isinstance(spec.default, tuple) else values[-1]
        for name, spec in specs(arguments.command).items()
        if (values := getattr(arguments, name))
    }


@contextlib.contextmanager
def working(command: str, models: Sequence[object], place: str = "") -> Iterator[None]:
    """Show what a command is doing, and then its warnings. `place` goes before each."""
    names = [getattr(model, "label", str(model)) for model in models]
    subject = f"{len(names):,} models" if names[2:] else " and ".join(names)
    caught: list[warnings.WarningMessage] = []
    try:
        with (
            progress(f"{place}{_DOING.get(command, 'listing')} {subject}"),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", UserWarning)
            yield
    finally:
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            say("warning", printable(place) + message)


def result_of(
    arguments: argparse.Namespace, models: Sequence[object], suffix: str, engine: Engine
) -> JobResult:
    """Do what a command asks for these models, for a file with this suffix or for none."""
    command, given = arguments.command, _given(arguments)
    if command == "table":
        return table_result(models, given, engine, "command")
    if command == "diff" and not suffix and _is_terminal():
        given.setdefault("line-width", str(max(40, shutil.get_terminal_size().columns)))
    request = _for_suffix(make_request(command, models, given), suffix, bool(given.get("view")))
    return JobResult.done(request, engine, "command")


def _is_terminal() -> bool:
    return bool(sys.stdout and sys.stdout.isatty())


def run(arguments: argparse.Namespace, models: Sequence[object]) -> int:
    """Print or save what a command makes of these models, and return the exit status."""
    command, output, given = arguments.command, arguments.output, _given(arguments)
    named = (*arguments.models, given.get("overlay", ""), given.get("extra", ""))
    inputs = list(map(user_path, named))
    if output:
        view = parse_options(command, given).view if given.get("view") else ""
        _check_format(output, suffixes_of(command, view))
        check_output(output, inputs, arguments.no_clobber)
    engine = Engine(arguments.dot_command, arguments.layout_timeout)
    with working(command, models):
        result = result_of(arguments, models, output.suffix.lower() if output else "", engine)
        files = files_of(result, output) if output else {}
        for path in files:
            check_output(path, inputs, arguments.no_clobber)
        write_files(files)
    request = result.request
    idle = (*idle_options(command, request.options), *result.product.idle)
    for text in idle if arguments.verbose else ():
        say("note", text)
    if not output:
        show(f"{result.drawing.dot.rstrip() if request.draws else result.text}\n")
    if not output and request.draws and _is_terminal():
        say("note", "this is Graphviz source; for a picture, add -o model.html, .svg, .png or .pdf")
    if not (command == "diff" and arguments.fail_on):
        return 0
    if result.product.data["differs" if "change" in arguments.fail_on else "breaking"]:
        return 1
    return 2 if any(source.troubles for source in request.sources) else 0
