"""The ``sphinx-onnx`` command."""

import argparse
import io
import sys
from collections.abc import Sequence

from sphinx_onnx.cli import console, git, parsing, views
from sphinx_onnx.diagnostics import Error, own_bugs


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's, and return its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = argparse.Namespace(verbose=False)
    try:
        with own_bugs():
            if words[:1] == ["git-diff"] and words[1:] not in ([], ["-h"], ["--help"]):
                return git.drive(words[1:], arguments)
            parsing.parse(words, arguments)
            if arguments.command == "review":
                return git.review(arguments)
            if arguments.command == "update":
                from sphinx_onnx.cli import update  # the others are spared its Markdown parser

                return update.run(arguments)
            return views.run(arguments, arguments.models)
    except Error as error:
        console.report(error, arguments.verbose)
        return 2
    except KeyboardInterrupt:
        return 130
