"""The commands `review` and `git-diff`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sphinx_onnx.cli import console, parsing, views
from sphinx_onnx.diagnostics import Error, Subtype, own_bugs, printable
from sphinx_onnx.git.repository import Repository
from sphinx_onnx.results import write_files
from sphinx_onnx.review import driver
from sphinx_onnx.review.changes import RevisionPair
from sphinx_onnx.review.report import report_of
from sphinx_onnx.review.verdicts import verdicts_of


def review(arguments: argparse.Namespace) -> int:
    """Print or save a review, and return the exit status.

    That is 2 if a model could not be compared, or else 1 if `--fail-on` is met.
    """
    output, names = arguments.output, (arguments.base, arguments.head)
    if output:
        if output.suffix.lower() != ".md":
            raise Error(Subtype.OUTPUT, f"a review is Markdown; end the name '{output}' in .md")
        console.check_output(output, [], arguments.no_clobber)
    with console.progress(f"comparing the models with those of {arguments.base}"):
        changes = RevisionPair(Repository(Path()), *names)
        verdicts = verdicts_of(changes, draws=bool(output))
    report = report_of(changes, names, verdicts, output.stem if output else "")
    if output:
        figures = {output.with_name(name): svg for name, svg in report.figures.items()}
        for path in figures:
            console.check_output(path, [], arguments.no_clobber)
        write_files({**figures, output: report.text})
    else:
        console.show(report.text)
    errors = [error for verdict in verdicts for error in verdict.errors]
    for error in errors:
        console.report(error, arguments.verbose)
    if errors:
        return 2
    fails = "change" in arguments.fail_on and any(verdict.differs for verdict in verdicts)
    return int(fails or any(arguments.fail_on and verdict.is_breaking for verdict in verdicts))


def drive(words: Sequence[str], arguments: argparse.Namespace) -> int:
    """Act as git's diff driver: print the diff of the two sides that `words` give.

    Return 0 whatever a model holds, since after any other status git shows no further file.
    """
    options, sides = driver.split(words)
    if not sides:
        if words[1:] and not words[0].startswith("-"):
            cause = f"git gives a diff driver 1, 7 or 9 arguments, not these {len(words)}"
            raise Error(Subtype.OPTION, f"{cause}; to compare two files, run 'sphinx-onnx diff'")
        console.show(f"* Unmerged path {printable(words[-1])}\n")
        return 0
    labels = [f"{letter}/{side.path}" for letter, side in zip("ab", sides)]
    parsing.parse(["diff", "before", "after", *options], arguments)
    console.show(printable(f"diff --onnx {labels[0]} {labels[1]}") + "\n")
    try:
        with own_bugs():
            if any(side.is_link for side in sides):
                console.show(" → ".join(map(driver.link_text, sides)) + "\n")
            else:
                views.run(arguments, [*map(driver.source_of, sides, labels)])
    except Error as error:
        console.report(error, arguments.verbose)
    return 0
