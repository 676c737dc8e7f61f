"""The `operators` option: which standard operator each custom one acts as."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.entries import Declaration
from sphinx_onnx.model.graph import Node
from sphinx_onnx.operators.table import TABLE

# These are their subgraphs or their attribute, not a function of their inputs.
_STANDARDS = {
    name.lower(): name
    for name, entry in TABLE[""].items()
    if entry.category != "control" and name != "Constant" and not entry.inputs
}


def checked(declarations: Iterable[Declaration], option: str = "") -> tuple[Declaration, ...]:
    """Spell each standard operator as onnx does, and put the most specific entry first."""
    found = []
    for pattern, typed in declarations:
        if not (standard := _STANDARDS.get(re.sub(r"^(ai\.)?onnx\.", "", typed.lower()))):
            cause = f"'{shorten(typed, 60)}' is no standard operator that another can act as"
            nearest = suggest(typed, _STANDARDS.values())
            raise Error(Subtype.OPTION, f"{option and f'{option}: '}{cause}; {nearest}")
        found.append(Declaration(pattern, standard))
    return tuple(sorted(found, key=lambda each: (is_glob(each), -len(each.pattern))))


def is_glob(declaration: Declaration) -> bool:
    return not set(declaration.pattern).isdisjoint("*?[")


def full_name(node: Node) -> str:
    return f"{node.domain}.{node.op}" if node.domain else node.op


def matching(declarations: Sequence[Declaration], node: Node) -> list[Declaration]:
    """As in a selector, the domain may be left out, and letter case does not count."""
    names = full_name(node).lower(), node.op.lower()
    return [each for each in declarations if fnmatch.filter(names, each.pattern.lower())]
