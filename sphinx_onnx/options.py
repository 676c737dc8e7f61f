"""Each option once: its parser, default, help and commands."""

import csv
import dataclasses
import functools
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sphinx_onnx.commands import COMMANDS, TABLE
from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.entries import BadEntry, Declaration, Entry, declarations, entries, items
from sphinx_onnx.entries import names as split_names

if TYPE_CHECKING:
    from sphinx_onnx.model.overlay import Overlay

SECTIONS = ("overview", "io", "layers", "estimators", "modules", "costs", "operators", "metadata")
_COLOURINGS = ("category", "scope", "parameters", "macs", "memory", "precision", "time", "provider")
_WITH_VIEWS = tuple(name for name in COMMANDS if TABLE[name].views[0])
_PARTS = ("dot", "text", "diff", "summary")
_FIGURES = ("dot", "diff")
_GRAPHS = ("dot", "text", "diff")
_DRAWN = (*_FIGURES, "tree")
_SLIDE = 1200, 640
_TEXT, _TREE, _DIFF = ("text",), ("tree",), ("diff",)
_YES, _NO = ("", "yes", "true", "on", "1"), ("no", "false", "off", "0")
InputShapes = tuple[tuple[str, tuple[int | None, ...]], ...]  # None leaves a size as it is


@dataclass(frozen=True)
class ValueKind:
    """The values that an option takes. `parse` raises ValueError on any other."""

    description: str
    parse: Callable[[Any], Any]
    separator: str = ","  # between the values of a flag that is given twice
    in_python: str = ""  # more of the description


def _word(value: object) -> str:
    return str(value).strip().lower()


def _yes_no(value: object) -> bool:
    if _word(value) not in _YES + _NO:
        raise ValueError
    return _word(value) in _YES


def _choice(*words: str, least: int | None = None) -> ValueKind:
    """Take one of the words or, given `least`, a whole number."""

    def parse(value: object) -> str | int:
        word = _word(value).replace("_", "-")
        if word in words:
            return word
        if least is None or int(word) < least:
            raise ValueError
        return int(word)

    number = [] if least is None else [f"a number from {least}"]
    return ValueKind(", ".join([*words, *number]), parse)


def _color_by(value: object) -> str:
    kind, colon, key = str(value).partition(":")
    if colon and _word(kind) in ("metadata", "column") and key.strip():
        return f"{_word(kind)}:{key.strip()}"
    return str(_choice(*_COLOURINGS, "none").parse(value))


def _overlay(value: object) -> object:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, str | os.PathLike) and (path := str(value).strip().strip("\"'")):
        return path
    raise ValueError


def _auto_no_or_selector(value: object) -> str | tuple[str, ...]:
    word = _word(value)
    return "auto" if word in ("auto", *_YES) else "no" if word in _NO else split_names(value)


def _layers(value: object) -> str:
    return "auto" if _word(value) == "auto" else "yes" if _yes_no(value) else "no"


def _fit(value: object) -> str | tuple[int, int]:
    if _word(value) in ("page", "slide"):
        return _SLIDE if _word(value) == "slide" else "page"
    sides = re.split("[x×]", re.sub("px|,", "", _word(value)))
    width, height = map(int, sides)
    if not (100 <= width <= 100_000 and 100 <= height <= 100_000):
        raise ValueError
    return width, height


def _attributes(value: object) -> str | tuple[str, ...]:
    return _word(value) if _word(value) in ("auto", "all", "none") else split_names(value)


def _dims(value: Any) -> tuple[tuple[str, int], ...]:
    pairs = (
        value.items() if isinstance(value, Mapping) else (p.split("=") for p in split_names(value))
    )
    sizes = {str(name).strip(): int(str(size)) for name, size in pairs}
    if not all(0 <= size < 2**63 for size in sizes.values()):
        raise ValueError
    return tuple(sorted(sizes.items()))


def _input_shapes(value: Any) -> InputShapes:
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        text = value if isinstance(value, str) else ",".join(map(str, value))
        text = ",".join(filter(str.strip, text.splitlines())).strip(" ,;")
        # An entry starts at a name, so that sizes may also be separated by commas.
        entries = re.split(r"[,;][\s,]*(?=[^,;=]*=)", text)
        pairs = [entry.rpartition("=")[::2] for entry in entries]
    shapes = {str(name).strip().strip("\"'"): _shape(sizes) for name, sizes in pairs}
    if "" in shapes:
        raise ValueError
    return tuple(sorted(shapes.items()))


def _shape(value: Any) -> tuple[int | None, ...]:
    if isinstance(value, str):
        text = _word(value).strip("[](), ")
        value = [] if text in ("", "scalar") else re.split("[x×*,]", text)
    words = map(_word, value if isinstance(value, Iterable) else [value])
    shape = tuple(None if word in ("?", "-1", "none") else int(word) for word in words)
    if not all(0 <= (size or 0) < 2**63 for size in shape):
        raise ValueError
    return shape


def _trees(value: object) -> str | tuple[tuple[int, int], ...]:
    if _word(value) == "all":
        return "all"
    ranges = []
    for item in split_names(value):
        match = re.fullmatch(r"(\d+)(?:\s*[-–]\s*(\d+))?", item)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError
        ranges.append((int(match[1]), int(match[2] or match[1])))
    return tuple(ranges)


def _row(value: Any) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        value = list(value)
        is_nested = (
            len(value) == 1 and isinstance(value[0], Iterable) and not isinstance(value[0], str)
        )
        value = value[0] if is_nested else value  # a table of one row
    return items(value)


def _sections(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_choice(*SECTIONS).parse(name) for name in split_names(value)))


def _labels(value: object) -> tuple[str, str]:
    before, after = split_names(value)
    return before, after


def _name(value: object) -> str:
    (name,) = split_names([value])
    return name


def _context(value: object) -> bool | str:
    return "reset" if _word(value) == "reset" else _yes_no(value)


def is_positional(pattern: str) -> bool:
    """Such a pattern is about one graph, and not about those inside it."""
    return bool(re.search(r"(?i)\bindex\s*:|%\d", pattern))


def parse_seconds(value: Any) -> float:
    if not 0 < (seconds := float(value)) <= 1e6:
        raise ValueError
    return seconds


SECONDS = "a number of seconds above 0, up to 1,000,000"
YES_NO = ValueKind("yes, no", _yes_no)
_SELECTOR = ValueKind("a selector", split_names)
_AUTO_OR_SELECTOR = ValueKind("auto, no, or a selector", _auto_no_or_selector)
_NAMES = ValueKind("names, comma-separated", split_names)
_NAME = ValueKind("a name", _name)
_OVERLAY = ValueKind(
    "the path of an onnxruntime profile or a CSV table", _overlay, in_python=", or a dict"
)
DECLARATIONS = ValueKind(
    'entries "domain.Name = Standard", one a line or separated by ";"', declarations
)
_ENTRIES = ValueKind(
    'entries "text = selector", one a line or separated by ";", with double quotes around '
    'a text that holds "=" or ";"',
    entries,
    "\n",
)


def _option(default: Any, kind: ValueKind, commands: tuple[str, ...], text: str) -> Any:
    about = {"kind": kind, "commands": commands, "help": text}
    return dataclasses.field(default=default, metadata=about)


# fmt: off
@dataclass(frozen=True)
class Options:
    """What to show. Everything here is part of the cache key."""

    view: str = _option("", _NAME, _WITH_VIEWS, "The form of the output.")
    scope: tuple[str, ...] = _option((), _SELECTOR, _PARTS, "Show only this module.")
    around: tuple[str, ...] = _option(
        (), _SELECTOR, _PARTS, "Show these nodes, marked, and their neighbours.")
    up: int = _option(3, _choice(least=0), _PARTS, "Steps of producers that around adds.")
    down: int = _option(1, _choice(least=0), _PARTS, "Steps of consumers that around adds.")
    start: tuple[str, ...] = _option((), _SELECTOR, _PARTS, "Show these nodes and what follows.")
    end: tuple[str, ...] = _option((), _SELECTOR, _PARTS, "Show these nodes and what precedes.")
    function: str = _option("", _NAME, _PARTS, "Show the body of this local function.")
    hide: tuple[str, ...] = _option(
        (), _SELECTOR, _PARTS, "Leave these nodes out and join the edges through them.")
    plumbing: str = _option(
        "auto", _choice("auto", "show", "hide"), _PARTS,
        "Nodes that compute only constants and shapes; auto hides them unless the graph is small.")
    dims: tuple[tuple[str, int], ...] = _option(
        (), ValueKind("name=size pairs, comma-separated", _dims), _PARTS,
        "Sizes for symbolic dimensions.")
    inputs: InputShapes = _option(  # noqa: RUF009
        (), ValueKind("name=shape pairs, such as image=1x3x224x224, mask=1x128", _input_shapes),
        _PARTS, "Whole shapes for inputs, whatever the file states.")
    operators: tuple[Declaration, ...] = _option(
        (), DECLARATIONS, _PARTS, "The standard operator that each custom one acts as.")
    depth: int | str = _option(
        "auto", _choice("auto", "all", least=0), (*_FIGURES, "summary"),
        "Module levels to show: as many as fit a page, all of them, or a number.")
    layers: str = _option(
        "auto", ValueKind("auto, yes, no", _layers), _PARTS,
        "Show layers, such as attention, in place of their operators.")
    arrange: str = _option(
        "auto", _choice("auto", "column", "scales", "towers", "graphviz"), ("dot",),
        "One column, a band for each resolution, stacks side by side, or as Graphviz's dot has it; "
        "auto takes what suits.")
    insets: str | tuple[str, ...] = _option(
        "auto", _AUTO_OR_SELECTOR, ("dot",), "Recurring blocks to open once, under the figure.")
    tags: str | tuple[str, ...] = _option(
        "auto", _AUTO_OR_SELECTOR, ("dot",),
        "Side inputs that are marked on their readers, and not wired to them.")
    expand: tuple[str, ...] = _option((), _SELECTOR, _FIGURES, "Scopes to open whatever the depth.")
    collapse: tuple[str, ...] = _option(
        (), _SELECTOR, _FIGURES, "What stays closed, whatever the room.")
    groups: tuple[Entry, ...] = _option(
        (), _ENTRIES, _PARTS, "Named frames or boxes, which are scopes to the other options.")
    titles: tuple[Entry, ...] = _option((), _ENTRIES, _FIGURES, "Other titles for boxes or frames.")
    notes: tuple[Entry, ...] = _option((), _ENTRIES, _FIGURES, "Short remarks beside boxes.")
    overlay: Any = _option(  # noqa: RUF009
        "", _OVERLAY, ("dot", "summary"),
        "Values by node, which add up over boxes and rows.")
    fold: bool | None = _option(
        None, YES_NO, (*_FIGURES, "summary"),
        "Show repeated blocks once, as × N. On unless depth is all.")
    highlight: tuple[str, ...] = _option(
        (), _SELECTOR, _GRAPHS, "Mark these nodes, or the closed boxes that hold them.")
    color_by: str = _option(
        "", ValueKind(", ".join([*_COLOURINGS, "column:NAME", "metadata:KEY", "none"]), _color_by),
        _FIGURES, "What the colours mean; the overlay or else the category. Adds a legend.")
    direction: str = _option(
        "", _choice("down", "right"), _DRAWN,
        "Which way the figure runs; down, unless fit gives a wide room.")
    fit: str | tuple[int, int] = _option(
        "", ValueKind("page, slide, or WIDTHxHEIGHT in px, each from 100", _fit), _DRAWN,
        "The room for the figure, with text of at least 11 px.")
    footnotes: bool = _option(
        True, YES_NO, (*_DRAWN, "text"), "Show the remarks around a figure or listing.")
    theme: str = _option(
        "light", _choice("light", "dark", "auto"), _DRAWN,
        "The colours of a saved figure; with auto, an SVG follows the reader's system.")
    weights: str = _option(
        "inside", _choice("inside", "boxes", "hide"), _GRAPHS,
        "Weights as rows of their operator, as boxes of their own, or left out.")
    attributes: str | tuple[str, ...] = _option(
        "auto", ValueKind("auto, all, none, names", _attributes), _GRAPHS,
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
        200, _choice("all", least=1), ("text", "diff"), "Cut a longer listing.")
    trees: str | tuple[tuple[int, int], ...] = _option(
        (), ValueKind("all, or numbers and ranges such as 0-4, 9", _trees), _TREE,
        "The trees to show; by default the first three, or in a figure as many of them as fit.")
    max_depth: int | str = _option(
        "auto", _choice("auto", "all", least=0), _TREE,
        "Levels of tests to show; auto is 6 in text, and what fits the page in a figure.")
    feature_names: tuple[str, ...] = _option(
        (), _NAMES, _TREE, "One name for each input column.")
    class_names: tuple[str, ...] = _option((), _NAMES, _TREE, "One name for each class or target.")
    precision: int | str = _option(
        "auto", _choice("auto", "exact", least=1), _TREE,
        "Significant digits; auto keeps thresholds exact and gives leaves 4.")
    sample: tuple[str, ...] = _option(
        (), ValueKind("values, comma-separated", _row), _TREE, "An input row whose path is marked.")
    node: tuple[str, ...] = _option(
        (), _SELECTOR, _TREE, "The ensemble to show, when the model has several.")
    labels: tuple[str, str] = _option(
        ("before", "after"), ValueKind("two names", _labels), _DIFF, "What to call the two models.")
    context_nodes: int = _option(
        1, _choice(least=0), _DIFF, "Steps of unchanged nodes kept around a change.")
    line_width: int = _option(
        85, _choice(least=40), _DIFF,
        "Characters that the text view's two columns share; in a terminal, its width.")
    sections: tuple[str, ...] = _option(
        SECTIONS, ValueKind("any of " + ", ".join(SECTIONS), _sections), ("summary",),
        "The tables to show.")
    # These are no options, but follow from them.
    measured: "Overlay | None" = None  # what the overlay holds
    common_operators: tuple[Declaration, ...] = ()  # those of onnx_operators
    translations: tuple[tuple[str, str], ...] = ()  # of the author's texts

    def worded(self, text: str) -> str:
        return dict(self.translations).get(text, text)

    @property
    def has_words(self) -> bool:
        return bool(self.groups or self.titles or self.notes)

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
        def named(selector: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(pattern for pattern in selector if not is_positional(pattern))

        by_name: dict[str, Any] = {
            option: named(getattr(self, option))
            for option in ("highlight", "hide", "expand", "collapse")
        }
        by_name |= {"arrange": "column", "insets": "no", "tags": "no"}
        for option in ("groups", "titles", "notes"):
            by_name[option] = tuple(Entry(text, named(s)) for text, s in getattr(self, option))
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
        (), _NAMES, COMMANDS, "The variable that holds the model; two for a diff.")
    context: bool | str = _option(
        False, ValueKind("yes, no, reset", _context), COMMANDS,
        "Keep the variables of the page's earlier snippets; reset forgets them.")
    process: bool = _option(False, YES_NO, COMMANDS, "Run in a fresh interpreter.")
    cache: bool = _option(True, YES_NO, COMMANDS, "Reuse the model until the code's inputs change.")
    depends: tuple[str, ...] = _option(
        (), ValueKind("paths, comma-separated", split_names), COMMANDS,
        "Files that the code reads where Python cannot see it.")
# fmt: on


@dataclass(frozen=True)
class Spec:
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
                default, kind = TABLE[command].views[0], _choice(*TABLE[command].views)
            found[name] = Spec(name, default, kind, field.metadata["help"])
    return found


def option_name(typed: str) -> str:
    return _word(typed).replace("_", "-")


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
            culprit = error.args[0] if isinstance(error, BadEntry) else value
            message = f"option '{typed}' cannot be '{_quoted(culprit)}'"
            kind = known[name].kind
            message += f"; give {kind.description}"
            raise Error(Subtype.OPTION, message, endings={"python": kind.in_python}) from None
    return {name.replace("-", "_"): value for name, value in values.items()}


def parse_options(command: str, given: Mapping[str, object]) -> Options:
    return Options(**parse_values(specs(command), given))
