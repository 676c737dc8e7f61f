"""The command's words, and advice on mistyped ones."""

import argparse
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, get_args

from sphinx_onnx import __version__
from sphinx_onnx.cli.console import PROGRAM, show
from sphinx_onnx.commands import COMMANDS, TABLE
from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.jobs.formats import suffixes_of
from sphinx_onnx.options import commands_with, option_name, specs
from sphinx_onnx.output.engine import DEFAULT_TIMEOUT
from sphinx_onnx.output.markdown import Site
from sphinx_onnx.reading.paths import user_path
from sphinx_onnx.value_kinds import SECONDS, YES_NO, parse_seconds

_DRIVER = """Compare what git hands to a diff driver. Options of diff may come first. To set it up:

  echo '*.onnx diff=onnx' >> .gitattributes
  git config diff.onnx.command 'sphinx-onnx git-diff'"""

_UPDATE = """Rewrite the marked regions of Markdown files, and their figures. To mark one:

  <!-- sphinx-onnx dot model.onnx --detail facts -->
  <!-- /sphinx-onnx -->

Its paths start at the file's folder."""
_VIEWS = {command: TABLE[command].purpose for command in COMMANDS}
_VIEWS["table"] = "list several models' sizes, a row for each"
_NOT_IN_MARKERS = {"--help", "--verbose", "--no-clobber", "--fail-on", "--exit-code"}
_NOT_IN_MARKERS |= {"--dot-command", "--layout-timeout"}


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
        show(message)  # argparse would pass over a failure


def _seconds(typed: str) -> float:
    try:
        return parse_seconds(typed)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{shorten(typed, 60)}' is not {SECONDS}") from None


def parse(typed: Sequence[str], arguments: argparse.Namespace, in_marker: bool = False) -> None:
    """Fill `arguments` from the words as typed, or raise an `Error` with advice.

    A marker in Markdown may say only what to show, and where its pictures go.
    """
    words, parser = list(_bind_values(typed)), _parser()
    for flag in (word.partition("=")[0] for word in words if in_marker):
        if flag in _NOT_IN_MARKERS or flag.startswith(("-h", "-v")):
            raise Error(Subtype.OPTION, f"a marker cannot have '{shorten(flag, 60)}'; leave it out")
    _check_spelling(parser, words)
    _, later = parser.parse_known_args(words, arguments)
    # Paths may follow an option, which ends a list of them for argparse.
    listed = {"table": "models", "update": "files"}.get(arguments.command)
    if later and not listed:
        parser.error(f"unrecognized arguments: {' '.join(later)}")
    if listed:
        getattr(arguments, listed).extend(word for word in later if word != "--")


def _add_output(parser: _Parser, about: str) -> None:
    parser.add_argument("-o", "--output", type=user_path, metavar="FILE", help=about)
    parser.add_argument("--no-clobber", action="store_true", help="never overwrite a file")
    about = "name options that have no effect, and print a bug's traceback"
    parser.add_argument("-v", "--verbose", action="store_true", help=about)


def _add_gate(parser: _Parser) -> None:
    parser.add_argument(
        "--fail-on",
        type=option_name,
        choices=("breaking", "change"),
        action="append",
        default=[],
        help="exit with 1 on a change that can fail a caller, or on any",
    )
    parser.add_argument(
        "--exit-code",
        dest="fail_on",
        action="append_const",
        const="change",
        help="the same as --fail-on change",
    )


def _parser() -> _Parser:
    parser = _Parser(
        prog=PROGRAM, description="Draw, list, compare and count ONNX models.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, purpose: str, description: str = "") -> _Parser:
        parser.commands[name] = commands.add_parser(
            name,
            help=purpose,
            description=description or purpose,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        return parser.commands[name]

    for command, purpose in _VIEWS.items():
        sub = add_command(command, purpose)
        source = "a model file, git:REVISION:PATH, or script.py[:function]"
        if command == "table":
            source = "a model file, a folder, a glob, or git:REVISION:PATH"
            sub.add_argument("models", metavar="MODEL", nargs="+", help=source)
        elif TABLE[command].models > 1:
            both = f"{source}; alone, a script that assigns before and after"
            sub.add_argument("models", metavar="BEFORE", nargs=1, help=both)
            # Optional by "?", it would be taken as absent wherever an option comes between the two.
            second = sub.add_argument("models", metavar="[AFTER]", action="append", help=source)
            second.required = False
        else:
            sub.add_argument("models", metavar="MODEL", nargs=1, help=source)
        _add_output(sub, f"by suffix: {', '.join(suffixes_of(command))}")
        if command == "diff":
            _add_gate(sub)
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
    sub = add_command("review", "report in Markdown on the models that changed in a git repository")
    sub.add_argument("base", metavar="BASE", help="the revision that the work branched from")
    second = sub.add_argument(
        "head", metavar="[HEAD]", help="the revision under review; by default the working tree"
    )
    second.required = False
    _add_output(sub, "a .md file; figures are saved beside it")
    _add_gate(sub)
    sub = add_command("update", "keep the marked regions of Markdown files current", _UPDATE)
    sub.add_argument("files", metavar="FILE.md", nargs="+", help="a file with marked regions")
    about = "write nothing, and exit with 1 if a region or a figure is out of date"
    sub.add_argument("--check", action="store_true", help=about)
    about = "whose markup chooses between the light and the dark picture"
    sub.add_argument(
        "--site", type=option_name, choices=get_args(Site), default="github", help=about
    )
    sub.add_argument("-v", "--verbose", action="store_true", help="print a bug's traceback")
    sub = add_command("git-diff", "be git's diff driver", _DRIVER)
    sub.add_argument("given", metavar="ARGUMENT", nargs="+", help="as git gives them")
    return parser


def _bind_values(words: Sequence[str]) -> Iterator[str]:
    """Yield the words with each option joined to its value, as `--name=value`.

    That keeps a flag from taking the model for its value, and lets a value start with a minus.
    """
    known = {f"--{name}": spec for command in _VIEWS for name, spec in specs(command).items()}
    waiting = list(words)[::-1]
    while waiting and waiting[-1] != "--":
        flag, sign, value = waiting.pop().partition("=")
        word = (option_name(flag) if flag.startswith("--") else flag) + sign + value
        spec, following = known.get(word), "".join(waiting[-1:])
        if spec is None:
            yield word
        elif spec.kind is not YES_NO:
            has_value = waiting and not following.startswith("--")
            yield f"--{spec.name}={waiting.pop()}" if has_value else word
        else:
            try:
                YES_NO.parse(following or "?")
                yield f"--{spec.name}={waiting.pop()}"
            except ValueError:
                yield f"--{spec.name}=yes"
    yield from reversed(waiting)


def _check_spelling(parser: _Parser, words: Sequence[str]) -> None:
    """Name what is nearest to a mistyped command or flag, which argparse would only reject."""
    for word in itertools.takewhile(lambda word: word != "--", words):
        flag = word.partition("=")[0]
        if flag in ("-h", "--help", "--version") and flag in parser.flags:
            return
        if parser.commands and not word.startswith("-"):
            if word not in parser.commands:
                advice = f"start with one of {', '.join(parser.commands)}"
                if word.replace("-", "").isalpha():
                    advice = suggest(word, parser.commands)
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
    switches = (s.name for c in COMMANDS for s in specs(c).values() if s.kind is YES_NO)
    if name.startswith("no-") and name[3:] in switches and f"--{name[3:]}" in parser.flags:
        return f"give --{name[3:]} no"
    return suggest(f"--{name}", parser.flags)
