"""Each option once: its parser, default, help and commands."""

import csv
import dataclasses
import functools
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from sphinx_onnx import value_kinds as kinds
from sphinx_onnx.commands import COMMANDS, TABLE
from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.entries import (
    BadEntry,
    Declaration,
    Entry,
    Paint,
)
from sphinx_onnx.entries import names as split_names
from sphinx_onnx.value_kinds import (
    AUTO_OR_SELECTOR,
    COLOURING,
    DECLARATIONS,
    ENTRIES,
    FIT,
    NAME,
    NAMES,
    OVERLAY,
    PAINTS,
    SECTIONS,
    SELECTOR,
    SHAPES,
    YES_NO,
    GivenRoom,
    ValueKind,
    as_word,
    choice,
)

if TYPE_CHECKING:
    from sphinx_onnx.model.overlay import Overlay

_WITH_VIEWS = tuple(name for name in COMMANDS if TABLE[name].views[0])
_PARTS = ("dot", "text", "diff", "summary")
_FIGURES = ("dot", "diff")
_GRAPHS = ("dot", "text", "diff")
_DRAWN = (*_FIGURES, "tree")
_TEXT, _TREE, _DIFF, _TABLE = ("text",), ("tree",), ("diff",), ("table",)
_SIZED = (*_PARTS, "table")
InputShapes = tuple[tuple[str, tuple[int | None, ...]], ...]  # None leaves a size as it is


class Offer(NamedTuple):
    """Sizes for several models. Each model takes those that it has a name for."""

    dims: tuple[tuple[str, int], ...]
    inputs: InputShapes
    insists: bool = False  # they are for this model alone, so it must have every name


def is_positional(pattern: str) -> bool:
    """Such a pattern is about one graph, and not about those inside it."""
    return bool(re.search(r"(?i)\bindex\s*:|%\d", pattern))


def for_inner_graphs(selector: Sequence[str]) -> tuple[str, ...]:
    """Return a selector without its positions. It starts from all nodes only if it did before."""
    named = [pattern for pattern in selector if not is_positional(pattern)]
    if selector and selector[0].startswith("!"):
        return ("*", *named) if is_positional(selector[0]) else tuple(named)
    return tuple(itertools.dropwhile(lambda pattern: pattern.startswith("!"), named))


def _option(default: Any, kind: ValueKind, commands: tuple[str, ...], text: str) -> Any:
    about = {"kind": kind, "commands": commands, "help": text}
    return dataclasses.field(default=default, metadata=about)


# fmt: off
@dataclass(frozen=True)
class Options:
    """What to show. Everything here is part of the cache key."""

    view: str = _option("", NAME, _WITH_VIEWS, "The form of the output.")
    scope: tuple[str, ...] = _option((), SELECTOR, _PARTS, "Show only this module.")
    around: tuple[str, ...] = _option(
        (), SELECTOR, _PARTS, "Show these nodes, marked, and their neighbours.")
    up: int = _option(3, choice(least=0), _PARTS, "Steps of producers that around adds.")
    down: int = _option(1, choice(least=0), _PARTS, "Steps of consumers that around adds.")
    start: tuple[str, ...] = _option((), SELECTOR, _PARTS, "Show these nodes and what follows.")
    end: tuple[str, ...] = _option((), SELECTOR, _PARTS, "Show these nodes and what precedes.")
    function: str = _option("", NAME, _PARTS, "Show the body of this local function.")
    hide: tuple[str, ...] = _option(
        (), SELECTOR, _PARTS, "Leave these nodes out and join the edges through them.")
    plumbing: str = _option(
        "auto", choice("auto", "show", "hide"), _PARTS,
        "Nodes that compute only constants and shapes; auto hides them unless the graph is small.")
    dims: tuple[tuple[str, int], ...] = _option(
        (), ValueKind("name=size pairs, comma-separated", kinds.dims), _SIZED,
        "Sizes for symbolic dimensions.")
    inputs: InputShapes = _option(  # noqa: RUF009
        (), SHAPES, _SIZED, "Whole shapes for inputs, whatever the file states.")
    operators: tuple[Declaration, ...] = _option(
        (), DECLARATIONS, _SIZED, "The standard operator that each custom one acts as.")
    depth: int | str = _option(
        "auto", choice("auto", "all", least=0), (*_FIGURES, "summary"),
        "Module levels to show: as many as fit a page, all of them, or a number.")
    layers: str = _option(
        "auto", ValueKind("auto, yes, no", kinds.layers), _PARTS,
        "Show layers, such as attention, in place of their operators.")
    arrange: str = _option(
        "auto", choice("auto", "column", "scales", "towers", "graphviz"), ("dot",),
        "One column, a band for each resolution, stacks side by side, or as Graphviz's dot has it; "
        "auto takes what suits.")
    insets: str | tuple[str, ...] = _option(
        "auto", AUTO_OR_SELECTOR, ("dot",), "Recurring blocks to open once, under the figure.")
    tags: str | tuple[str, ...] = _option(
        "auto", AUTO_OR_SELECTOR, ("dot",),
        "Side inputs that are marked on their readers, and not wired to them.")
    expand: tuple[str, ...] = _option((), SELECTOR, _FIGURES, "Scopes to open whatever the depth.")
    open: tuple[str, ...] = _option((), SELECTOR, ("dot",), "Blocks to open by one level.")
    collapse: tuple[str, ...] = _option(
        (), SELECTOR, _FIGURES, "What stays closed, whatever the room.")
    groups: tuple[Entry, ...] = _option(
        (), ENTRIES, _PARTS, "Named frames or boxes, which are scopes to the other options.")
    titles: tuple[Entry, ...] = _option((), ENTRIES, _FIGURES, "Other titles for boxes or frames.")
    subtitles: tuple[Entry, ...] = _option(
        (), ENTRIES, _FIGURES, "Your own second lines for boxes or frames, in place of ours.")
    notes: tuple[Entry, ...] = _option((), ENTRIES, _FIGURES, "Short remarks beside boxes.")
    overlay: Any = _option(  # noqa: RUF009
        "", OVERLAY, ("dot", "summary"),
        "Values by node, which add up over boxes and rows.")
    aggregate: str = _option(
        "sum", choice("sum", "max", "min", "mean"), ("dot", "summary"),
        "How the overlay's values join in a box or a row.")
    fold: bool | None = _option(
        None, YES_NO, (*_FIGURES, "summary"),
        "Show repeated blocks once, as × N. On unless depth is all.")
    highlight: tuple[str, ...] = _option(
        (), SELECTOR, _GRAPHS, "Mark these nodes, or the closed boxes that hold them.")
    color_by: str = _option(
        "", COLOURING, _FIGURES,
        "What the colours mean; the overlay or else the category. Adds a legend.")
    colors: tuple[Paint, ...] = _option(
        (), PAINTS, _DRAWN, "Your own colours, for names of the palette, selectors or groups.")
    detail: str = _option(
        "full", choice("full", "facts", "titles"), _FIGURES,
        "What a box says: all; no module names, parameter counts or + marks; or its title alone.")
    direction: str = _option(
        "", choice("down", "right"), _DRAWN,
        "Which way the figure runs; down, unless fit gives a wide room.")
    fit: str | GivenRoom = _option(  # noqa: RUF009
        "", FIT, _DRAWN, "The room for the figure, with text of at least 11 px, or 6 pt in print.")
    footnotes: bool = _option(
        True, YES_NO, (*_DRAWN, "text"), "Show the remarks around a figure or listing.")
    theme: str = _option(
        "light", choice("light", "dark", "auto"), _DRAWN,
        "The colours of a saved figure; with auto, an SVG follows the reader's system.")
    editable: bool = _option(
        False, YES_NO, _DRAWN, "Save an SVG whose text can be retyped, with a named group a box.")
    weights: str = _option(
        "inside", choice("inside", "boxes", "hide"), _GRAPHS,
        "Weights as rows of their operator, as boxes of their own, or left out.")
    attributes: str | tuple[str, ...] = _option(
        "auto", ValueKind("auto, all, none, names", kinds.attributes), _GRAPHS,
        "Attributes to show; auto takes those that differ from their default.")
    shapes: bool = _option(True, YES_NO, _GRAPHS, "Show inferred shapes.")
    names: bool = _option(False, YES_NO, _GRAPHS, "Show node and value names.")
    index: bool = _option(False, YES_NO, _GRAPHS, "Show each node's position in its graph.")
    subgraphs: bool = _option(True, YES_NO, _GRAPHS, "Open the bodies of If, Loop, Scan and calls.")
    interactive: bool = _option(True, YES_NO, _DRAWN, "Add the viewer in HTML.")
    links: bool = _option(False, YES_NO, _TEXT, "Draw lines from each value to its readers.")
    indent: bool = _option(True, YES_NO, _TEXT, "Indent side chains.")
    functions: bool = _option(True, YES_NO, _TEXT, "List local functions after the graph.")
    max_lines: int | str = _option(
        200, choice("all", least=1), ("text", "diff"), "Cut a longer listing.")
    trees: str | tuple[tuple[int, int], ...] = _option(
        (), ValueKind("all, or numbers and ranges such as 0-4, 9", kinds.trees), _TREE,
        "The trees to show; by default the first three, or in a figure as many of them as fit.")
    max_depth: int | str = _option(
        "auto", choice("auto", "all", least=0), _TREE,
        "Levels of tests to show; auto is 6 in text, and what fits the page in a figure.")
    feature_names: tuple[str, ...] = _option(
        (), NAMES, _TREE, "One name for each input column.")
    class_names: tuple[str, ...] = _option((), NAMES, _TREE, "One name for each class or target.")
    precision: int | str = _option(
        "auto", choice("auto", "exact", least=1), _TREE,
        "Significant digits; auto keeps thresholds exact and gives leaves 4.")
    sample: tuple[str, ...] = _option(
        (), ValueKind("values, comma-separated", kinds.row), _TREE,
        "An input row whose path is marked.")
    node: tuple[str, ...] = _option(
        (), SELECTOR, _TREE, "The ensemble to show, when the model has several.")
    labels: tuple[str, str] = _option(
        ("before", "after"), ValueKind("two names", kinds.labels), _DIFF,
        "What to call the two models.")
    context_nodes: int = _option(
        1, choice(least=0), _DIFF, "Steps of unchanged nodes kept around a change.")
    line_width: int = _option(
        85, choice(least=40), _DIFF,
        "Characters that the text view's two columns share; in a terminal, its width.")
    sections: tuple[str, ...] = _option(
        SECTIONS, ValueKind("any of " + ", ".join(SECTIONS), kinds.sections), ("summary",),
        "The tables to show.")
    columns: tuple[str, ...] = _option(
        ("name", "parameters", "macs", "size", "opset", "inputs"), NAMES, _TABLE,
        "The columns: name, parameters, macs, flops, size, precision, opset, nodes, inputs, "
        "outputs, producer, metadata:KEY, or a heading of the extra table.")
    sort: str = _option(
        "", NAME, _TABLE, "The column that orders the rows; after a minus, largest first.")
    extra: str = _option(
        "", ValueKind("the path of a CSV table", kinds.name), _TABLE,
        "Your own columns, such as accuracies, joined by the models' names.")
    link: str = _option(
        "", ValueKind("a page or an address, with {name} in it", kinds.name), _TABLE,
        "Where each model's name leads.")
    # These are no options, but follow from them.
    offers: tuple[Offer, ...] = ()  # of a table and of onnx_models; the first counts most
    measured: "Overlay | None" = None  # what the overlay holds
    common_operators: tuple[Declaration, ...] = ()  # those of onnx_operators
    common_colors: tuple[Paint, ...] = ()  # those of onnx_colors
    translations: tuple[tuple[str, str], ...] = ()  # of the author's texts

    def worded(self, text: str) -> str:
        return dict(self.translations).get(text, text)

    @property
    def texts(self) -> tuple[Entry, ...]:
        """Return all the author's own words."""
        return *self.groups, *self.titles, *self.subtitles, *self.notes

    @property
    def has_words(self) -> bool:
        return bool(self.texts)

    @property
    def metadata_key(self) -> str:
        kind, _, key = self.color_by.partition(":")
        return key if kind == "metadata" else ""

    @property
    def folds(self) -> bool:
        return self.depth != "all" if self.fold is None else self.fold

    @property
    def asks_about_operators(self) -> bool:
        plain = Options()
        asked = (self.attributes, self.weights, self.names, self.index, self.around)
        return (
            asked != (plain.attributes, plain.weights, False, False, ())
            or self.plumbing == "show"
            or self.depth == "all"
            or bool(self.metadata_key)
        )

    @property
    def narrows(self) -> bool:
        return bool(self.scope or self.start or self.end or self.around)

    @property
    def inside(self) -> "Options":
        """Return the options for a subgraph or a function's body, which is shown whole."""
        by_name: dict[str, Any] = {
            option: for_inner_graphs(getattr(self, option))
            for option in ("highlight", "hide", "expand", "open", "collapse")
        }
        by_name |= {"arrange": "column", "insets": "no", "tags": "no"}
        for option in ("groups", "titles", "subtitles", "notes"):
            given = getattr(self, option)
            by_name[option] = tuple(Entry(text, for_inner_graphs(s)) for text, s in given)
        for option in ("colors", "common_colors"):
            by_name[option] = tuple(p for p in getattr(self, option) if not is_positional(p.name))
        return dataclasses.replace(self, scope=(), around=(), start=(), end=(), **by_name)

    @property
    def has_viewer(self) -> bool:
        return self.interactive and self.arrange != "graphviz"

    @property
    def line_limit(self) -> float:
        return self.max_lines if isinstance(self.max_lines, int) else math.inf


@dataclass(frozen=True)
class SnippetOptions:
    """How to run the Python that makes a model."""

    show_source: bool = _option(False, YES_NO, COMMANDS, "Show the code above the result.")
    variable: tuple[str, ...] = _option(
        (), NAMES, COMMANDS, "The variable that holds the model; two for a diff.")
    context: bool | str = _option(
        False, ValueKind("yes, no, reset", kinds.context), COMMANDS,
        "Keep the variables of the page's earlier snippets; reset forgets them.")
    process: bool = _option(False, YES_NO, COMMANDS, "Run in a fresh interpreter.")
    cache: bool = _option(True, YES_NO, COMMANDS, "Reuse the model until the code's inputs change.")
    depends: tuple[str, ...] = _option(
        (), ValueKind("paths, comma-separated", split_names), COMMANDS,
        "Files that the code reads where Python cannot see it.")
# fmt: on


class Spec(NamedTuple):
    """An option as one command has it."""

    name: str
    default: Any
    kind: ValueKind
    help: str


@functools.cache
def specs(command: str, group: type = Options) -> dict[str, Spec]:
    """Return the options of a command, by the name that pages use."""
    found = {}
    for field in dataclasses.fields(group):
        if command in field.metadata.get("commands", ()):
            name, default, kind = (
                field.name.replace("_", "-"),
                field.default,
                field.metadata["kind"],
            )
            if name == "view":
                default, kind = TABLE[command].views[0], choice(*TABLE[command].views)
            found[name] = Spec(name, default, kind, field.metadata["help"])
    return found


def option_name(typed: str) -> str:
    return as_word(typed).replace("_", "-")


def commands_with(name: str) -> str:
    """Name the commands that have an option, if any do."""
    return ", ".join(command for command in COMMANDS if name in specs(command))


def _unknown(typed: str, known: Iterable[str]) -> str:
    name, cause = option_name(typed), f"unknown option '{shorten(typed, 60)}'"
    if others := commands_with(name):
        return f"{cause}; leave it out, as it is only for: {others}"
    return f"{cause}; {suggest(name, known)}"


def _quoted(value: object) -> str:
    try:
        return shorten(str(value), 60)
    except ValueError:  # Python refuses to write a number of thousands of digits
        return "…"


def parse_values(known: Mapping[str, Spec], given: Mapping[str, object]) -> dict[str, Any]:
    """Return each known option's value by field name. None stands for the default."""
    values = {name: spec.default for name, spec in known.items()}
    for typed, value in given.items():
        name = option_name(typed)
        if name not in known:
            raise Error(Subtype.OPTION, _unknown(str(typed), known))
        try:
            values[name] = known[name].default if value is None else known[name].kind.parse(value)
        except (ValueError, TypeError, OverflowError, csv.Error) as error:
            kind = known[name].kind
            culprit, remedy = (
                (error.entry, error.remedy) if isinstance(error, BadEntry) else (value, "")
            )
            remedy = remedy or f"give {kind.description}"
            message = f"option '{typed}' cannot be '{_quoted(culprit)}'; {remedy}"
            raise Error(Subtype.OPTION, message, endings={"python": kind.in_python}) from None
    return {name.replace("-", "_"): value for name, value in values.items()}


def parse_options(command: str, given: Mapping[str, object]) -> Options:
    return Options(**parse_values(specs(command), given))
