"""The ``sphinx-onnx`` command."""

import argparse
import contextlib
import dataclasses
import errno
import functools
import io
import itertools
import os
import re
import shutil
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from sphinx_onnx import __version__, results
from sphinx_onnx.api import make_request
from sphinx_onnx.diagnostics import Bug, Error, Subtype, own_bugs, shorten, suggest
from sphinx_onnx.drawing.engine import DEFAULT_TIMEOUT, Engine
from sphinx_onnx.jobs.idle import idle_options
from sphinx_onnx.jobs.request import Request, draws
from sphinx_onnx.options import (
    SECONDS,
    YES_NO,
    Options,
    commands_with,
    option_name,
    parse_options,
    parse_seconds,
    specs,
)
from sphinx_onnx.reading.paths import user_path

_PROGRAM = "sphinx-onnx"
_COMMANDS = {
    "dot": "draw a model",
    "text": "list a model",
    "tree": "list or draw a model's decision trees",
    "diff": "compare two models",
    "summary": "count a model's parameters and work",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        self.flags: list[str] = []
        self.commands: dict[str, _Parser] = {}
        super().__init__(**settings)

    def add_argument(self, *names: str, **settings: Any) -> argparse.Action:
        self.flags += (name for name in names if name.startswith("-"))
        return super().add_argument(*names, **settings)

    def error(self, message: str) -> NoReturn:
        raise Error(Subtype.OPTION, f"{message}; see '{self.prog} --help'")

    def _print_message(self, message: str, file: object = None) -> None:
        _print(message)  # argparse would pass over a failure


def _print(text: str) -> None:
    if sys.stdout is None:
        raise Error(Subtype.OUTPUT, "standard output is closed; give a file with -o")
    try:
        print(text, end="", flush=True)
    except OSError as error:
        # Or Python would try again as it ends, and print more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as head has seen enough. Windows says so with EINVAL.
        if not (isinstance(error, BrokenPipeError) or error.errno == errno.EINVAL):
            message = f"standard output cannot be written ({error.strerror}); check where it goes"
            raise Error(Subtype.OUTPUT, message) from None


def _seconds(typed: str) -> float:
    try:
        return parse_seconds(typed)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{shorten(typed, 60)}' is not {SECONDS}") from None


def _suffixes(command: str, view: str = "") -> tuple[str, ...]:
    """Return the formats that a command can write. With no view, the file chooses one."""
    may_draw = draws(command, Options(view=view)) or (command in ("tree", "diff") and not view)
    has_data = command in ("diff", "summary")
    return results.SUFFIXES if may_draw else (".json", ".txt") if has_data else (".txt",)


def _parser() -> _Parser:
    parser = _Parser(
        prog=_PROGRAM, description="Draw, list, compare and count ONNX models.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"{_PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for command, purpose in _COMMANDS.items():
        sub = commands.add_parser(command, help=purpose, description=purpose, allow_abbrev=False)
        parser.commands[command] = sub
        source = "a model file, or script.py[:function]"
        if command == "diff":
            both = f"{source}; alone, a script that assigns before and after"
            sub.add_argument("models", metavar="BEFORE", nargs=1, help=both)
            # Optional by "?", it would be taken as absent wherever an option comes between the two.
            second = sub.add_argument("models", metavar="[AFTER]", action="append", help=source)
            second.required = False
        else:
            sub.add_argument("models", metavar="MODEL", nargs=1, help=source)
        sub.add_argument(
            "-o",
            "--output",
            type=user_path,
            metavar="FILE",
            help=f"by suffix: {', '.join(_suffixes(command))}",
        )
        sub.add_argument("--no-clobber", action="store_true", help="never overwrite a file")
        sub.add_argument(
            "-v",
            "--verbose",
            action="store_true",
            help="name options that have no effect, and print a bug's traceback",
        )
        if command == "diff":
            sub.add_argument(
                "--exit-code", action="store_true", help="exit with 1 if the models differ"
            )
        sub.add_argument(
            "--dot-command",
            type=os.path.expanduser,
            metavar="PATH",
            help="a Graphviz to use in place of the embedded one",
        )
        sub.add_argument(
            "--layout-timeout",
            type=_seconds,
            default=DEFAULT_TIMEOUT,
            metavar="SECONDS",
            help="the time that Graphviz has to paint a PDF or PNG",
        )
        for name, spec in specs(command).items():
            is_flag = spec.kind is YES_NO
            sub.add_argument(
                f"--{name}",
                dest=name,
                action="append",
                nargs="?" if is_flag else None,
                metavar="yes|no" if is_flag else "VALUE",
                help=spec.help if is_flag else f"{spec.help} ({spec.kind.description})",
            )
    return parser


def _bind_values(words: Sequence[str]) -> Iterator[str]:
    """Keep a flag from taking the model for its value, and let a value start with a minus."""
    known = {f"--{name}": spec for command in _COMMANDS for name, spec in specs(command).items()}
    waiting = list(words)[::-1]
    while waiting:
        flag, sign, value = waiting.pop().partition("=")
        word = (option_name(flag) if flag.startswith("--") else flag) + sign + value
        spec, following = known.get(word), "".join(waiting[-1:])
        if spec is None:
            yield word
        elif spec.kind is not YES_NO:
            yield (
                f"--{spec.name}={waiting.pop()}"
                if waiting and not following.startswith("--")
                else word
            )
        else:
            try:
                YES_NO.parse(following or "?")
                yield f"--{spec.name}={waiting.pop()}"
            except ValueError:
                yield f"--{spec.name}=yes"


def _check_spelling(parser: _Parser, words: Sequence[str]) -> None:
    """Name what is nearest to a mistyped command or flag, which argparse would only reject."""
    for word in itertools.takewhile(lambda word: word != "--", words):
        flag = word.partition("=")[0]
        if flag in ("-h", "--help", "--version") and flag in parser.flags:
            return
        if parser.commands and not word.startswith("-"):
            if word not in parser.commands:
                advice = f"start with one of {', '.join(_COMMANDS)}"
                advice = suggest(word, _COMMANDS) if word.isalpha() else advice
                parser.error(f"unknown command '{shorten(word, 60)}'; {advice}")
            parser = parser.commands[word]
        is_joined = flag[:2] in parser.flags and f"-{flag}" not in parser.flags  # as in -oa.svg
        if re.match(r"--?[^\W\d]", flag) and not (flag in parser.flags or is_joined):
            parser.error(f"unknown flag '{shorten(flag, 60)}'; {_advice(parser, flag)}")


def _advice(parser: _Parser, flag: str) -> str:
    name = flag.lstrip("-")
    if any(flag in command.flags for command in parser.commands.values()):
        return "put the command before it"
    if f"--{name}" not in parser.flags and (others := commands_with(name)):
        return f"leave it out, as it is only for: {others}"
    switches = (s.name for c in _COMMANDS for s in specs(c).values() if s.kind is YES_NO)
    if name.startswith("no-") and name[3:] in switches and f"--{name[3:]}" in parser.flags:
        return f"give --{name[3:]} no"
    return suggest(f"--{name}", parser.flags)


@contextlib.contextmanager
def _progress() -> Iterator[None]:
    """Count the seconds on a terminal."""
    done = threading.Event()

    def tick() -> None:
        for seconds in itertools.count(1):
            if done.wait(1):
                break
            print(f"\r{_PROGRAM}: working, {seconds} s", end="", file=sys.stderr, flush=True)
        if seconds > 1:
            print(f"\r{' ' * 40}\r", end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick if sys.stderr.isatty() else None)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except (OSError, ValueError):  # reading or writing it will say why
        return False


def _check_format(output: Path, suffixes: Sequence[str]) -> None:
    if (suffix := output.suffix.lower()) not in suffixes:
        cause = f"this view is text and cannot be a {suffix} file"
        cause = cause if suffix in results.SUFFIXES else f"'{output}' names no format"
        listed = f"one of {', '.join(suffixes)}" if suffixes[1:] else suffixes[0]
        raise Error(Subtype.OUTPUT, f"{cause}; end the name in {listed}")


def _check_output(output: Path, inputs: Sequence[Path], no_clobber: bool) -> None:
    if os.path.lexists(output) and no_clobber:
        raise Error(
            Subtype.OUTPUT, f"'{output}' exists; choose another name, or leave out --no-clobber"
        )
    if any(map(functools.partial(_is_same_file, output), inputs)):
        raise Error(Subtype.OUTPUT, f"'{output}' is an input; choose another name")


def _for_suffix(request: Request, suffix: str, has_view: bool) -> Request:
    """The file decides between a figure and text, unless --view does."""
    if suffix == ".txt" or (request.command == "diff" and not suffix and not has_view):
        return request.as_text("graph")
    if request.command == "tree" and suffix and not has_view:
        return dataclasses.replace(
            request, options=dataclasses.replace(request.options, view="figure")
        )
    return request


def _run(arguments: argparse.Namespace) -> int:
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
        _check_format(output, _suffixes(command, view))
        _check_output(
            output,
            [user_path(p) for p in (*arguments.models, given.get("overlay", ""))],
            arguments.no_clobber,
        )
    engine = Engine(arguments.dot_command, arguments.layout_timeout)
    with _progress(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        request = _for_suffix(
            make_request(command, arguments.models, given), suffix, bool(given.get("view"))
        )
        product = results.produce(request, engine, place="command")
        if output and request.draws:
            results.Figure(request, product, engine).save(output)
        elif output:
            results.write_file(
                output,
                results.json_text(product.data) if suffix == ".json" else product.text + "\n",
            )
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        print(f"{_PROGRAM}: warning: {message}", file=sys.stderr)
    for text in (*idle_options(command, request.options), *product.idle) if verbose else ():
        print(f"{_PROGRAM}: note: {text}", file=sys.stderr)
    if not output:
        _print(f"{product.dot.rstrip() or product.text}\n")
    return int(command == "diff" and arguments.exit_code and product.data["differs"])


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    arguments = argparse.Namespace(verbose=False)
    try:
        with own_bugs():
            words = list(_bind_values(sys.argv[1:] if argv is None else argv))
            parser = _parser()
            _check_spelling(parser, words)
            return _run(parser.parse_args(words, arguments))
    except Error as error:
        if arguments.verbose and isinstance(error, Bug):
            print(error.trace, end="", file=sys.stderr)
        print(f"{_PROGRAM}: error: {error.told('command')}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
