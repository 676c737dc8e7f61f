"""The text of an operator's box. Where it stands for several rounds, it is true of them all."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diagram.diagram import Row, Text, pack, row_width, text_width
from sphinx_onnx.labels.dimensions import Dimensions
from sphinx_onnx.model.graph import Tensor, Type
from sphinx_onnx.operators import table
from sphinx_onnx.operators.products import runs_reversed
from sphinx_onnx.scene.views import Twin
from sphinx_onnx.selection.parameters import could_be_weight
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Number, Phrase, Wording, joined, merge_lists, phrase

NAME_WIDTH = 44
_MOST_PHRASES = 10
_VALUE_WIDTH = 30
_ANONYMOUS = re.compile(r"::|/|\.|^_|^(val|const|tmp|var)\w*\d$|^\d+$", re.IGNORECASE)
_EXTREMES: dict[float, str] = {
    2**63 - 1: "INT64_MAX",
    1 - 2**63: "-INT64_MAX",
    -(2**63): "INT64_MIN",
}


@dataclass
class Label:
    """What a box says. The counts and names in it become text only when it is set."""

    subject: str  # what it is
    aside: str = ""  # after the title, muted
    details: list[Phrase] = field(default_factory=list)
    results: list[Phrase] = field(default_factory=list)  # each has a row
    shape: Phrase = field(default_factory=Phrase)  # of its result, where that is news
    module: str = ""  # the name of a layer's module, which takes the place of the aside
    finish: str = ""  # what follows its main layer, such as "+ ReLU"; also in the aside or details
    rounds: int = 0  # of a repeat
    masks: Sequence[int] = ()  # the numbers of attention masks that have no name
    parameters: Sequence[int] = ()  # a count, or the least and the most if it varies by round
    precisions: Sequence[str] = ()
    sharing: Literal["", "shared", "some shared"] = ""  # of its weights
    marked: Sequence[Phrase] = ()  # what the marks of its nodes say
    given_title: str = ""  # the author's
    subtitle: str = ""  # likewise
    notes: Sequence[str] = ()  # likewise

    def at(self, detail: str) -> "Label":
        """Return what is left of it at this `detail`. A subtitle takes the place of our facts."""
        if detail == "full" and not self.subtitle:
            return self
        if detail == "facts" and not self.subtitle:
            return replace(self, parameters=())
        label = Label(self.subject, rounds=self.rounds, given_title=self.given_title)
        label.subtitle, label.notes = self.subtitle, self.notes
        label.details = [phrase(self.subtitle)] if self.subtitle else []
        if detail != "titles":
            label.results, label.shape, label.marked = self.results, self.shape, self.marked
        return label

    def _counted(self, text: str) -> str:
        """Put a repeat's number of rounds before a title."""
        return f"× {self.rounds}  {text}".strip() if self.rounds else text

    @property
    def title(self) -> str:
        return self._counted(self.given_title or self.subject)

    @property
    def real_title(self) -> str:
        """Return our own title where the author has given another."""
        return self.given_title and self._counted(self.subject)

    @functools.cached_property
    def facts(self) -> list[str]:
        """Return the phrases under the title, which share rows where they fit."""
        facts = [*map(str, self.details), *(f"mask {number}" for number in self.masks)]
        if self.parameters:
            amounts = " … ".join(dict.fromkeys(map(spelling.amount, self.parameters)))
            noun = "parameters" if self.parameters[-1] > 1 else "parameter"
            facts.append(f"{amounts} {noun}{' in all' * bool(self.rounds)}")
        last = " and ".join(self.precisions), self.sharing and f"{self.sharing} weights"
        return [*facts, *filter(None, last)]

    @property
    def words(self) -> str:
        """Return what it says beside its title, unwrapped."""
        return " · ".join(filter(None, (self.module or self.aside, *self.facts, *self.notes)))

    @property
    def letters(self) -> set[str]:
        """Return the size letters in it, which the legend must explain."""
        texts = *self.details, *self.marked, *self.results, self.shape
        return {letter for text in texts for letter in text.letters}

    def rows(self, width: float, sign: str = "") -> list[Row]:
        """Set the label as rows of text, wrapped to `width`, with `sign` before the title."""
        accents = tuple(map(str, (*self.marked, *self.results)))
        aside = self.module or self.aside
        return list(_set(self.title, aside, tuple(self.facts), accents, width, sign))


@functools.lru_cache(maxsize=4096)  # a network has many boxes that read the same
def _set(
    whole: str, aside: str, facts: Sequence[str], accents: Sequence[str], width: float, sign: str
) -> Sequence[Row]:
    """Wrap the texts of a label, of which `whole` is the title."""
    is_long = text_width(Text(whole, "title")) > width  # then "+" starts a row
    parts = re.split(r" (?=\+ )", whole, maxsplit=1) if is_long else [whole]
    title = [row for part in parts for row in pack([(Text(part, "title"),)], width)]
    title = title or [(Text("", "title"),)]
    # The sign comes after the wrapping, so that it never stands alone on a row.
    signed: Row = (Text(sign + title[0][0].text, "title"),)
    *first_rows, last = signed, *title[1:]
    heading: list[Row] = [last]
    if aside:
        heading.append((Text(aside, "aside"),))
    rows = first_rows + [
        (Text(row[0].text),) if row[0].role == "aside" else row
        for row in pack(heading, max(width, row_width(last)), "    ")
    ]
    rows += pack(((Text(text),) for text in facts), min(width, 200))
    for text in accents:
        rows += pack([(Text(text, "accent"),)], width)
    return tuple(rows)


def capped(phrases: list[Phrase], noun: str, most: int = _MOST_PHRASES) -> list[Phrase]:
    """Return at most `most` phrases. If there are more, the last counts the rest as `noun`s."""
    if len(phrases) <= most:
        return phrases
    rest = spelling.counted(len(phrases) - most + 1, f"more {noun}")
    return [*phrases[: most - 1], phrase(f"… {rest}")]


def constant_slots(twin: Twin) -> list[int]:
    """Return the positions of the inputs that no edge brings."""
    linked = {link.slot for link in twin.links}
    return [slot for slot, name in enumerate(twin.node.inputs) if name and slot not in linked]


class Operand(NamedTuple):
    """A weight or a constant, in words. With `is_value`, `content` is its values, else its type."""

    name: str
    dtype: str
    content: Phrase
    is_value: bool

    def told(self, after: str = "") -> Phrase:
        """Return it as one phrase, after the name of the operator's input if that is given."""
        if not self.is_value:
            return joined("  ", [after, joined(": ", [self.name, self.content])])
        subject = joined("  ", [after, joined(" ", [self.name, self.dtype])])
        return joined(" ", [subject, "=", self.content])


def _values(tensor: Tensor) -> Phrase:
    """Write a small tensor's values, with the limits of int64 by name."""
    pieces = spelling.tensor_values(tensor, _VALUE_WIDTH).pieces
    names = _EXTREMES if tensor.dtype == "int64" else {}
    return phrase(*(names.get(p.value, p) if isinstance(p, Number) else p for p in pieces))


def operand(twin: Twin, slot: int, dims: Dimensions, alone: bool) -> Operand | None:
    """Describe a weight or a constant; None for a shape that is worked out on the way.

    `alone` means that the box stands for one round, so the operand's name and values may show.
    """
    part, node, options = twin.scene.part, twin.node, twin.scene.options
    name, producer = node.inputs[slot], part.flow.producers[twin.at][slot]
    tensor = part.flow.stored(producer, name)
    found = tensor.type if tensor else part.graph.types.get(name)
    if not tensor and found and found.dtype == "int64" and slot and len(found.shape or ()) <= 1:
        return None
    is_readable = len(name) <= 12 and not _ANONYMOUS.search(name) and tensor is not None
    is_named = alone and (options.names or is_readable) and name.lower() != node.slots[slot].lower()
    shown_name = shorten(name, NAME_WIDTH) if is_named else ""
    beside = (*node.outputs[:1], *(link.value for link in part.links[twin.at][:1]))
    dtypes = [other.dtype for other in map(part.graph.types.get, beside) if other]
    usual = found is not None and found.dtype in ("int64", *dtypes)
    remark = "(default)" if name in part.graph.defaults else ""
    if tensor and spelling.is_small(tensor):
        values, is_setting = _values(tensor), not could_be_weight(tensor)
        if is_setting or ((alone or tensor.size == 1) and len(str(values)) <= _VALUE_WIDTH):
            dtype = "" if usual else tensor.dtype
            return Operand(shown_name, dtype, joined(" ", [values, remark]), True)
    origin = "computed" if producer in part.roles.varying or not found else ""
    content = joined(" ", [origin, dims.type(found, not usual) if found else "", remark])
    return Operand(shown_name if found else "", "", content, False)


def _operand_phrase(twin: Twin, slot: int, dims: Dimensions, alone: bool) -> Phrase:
    """Describe a constant input after the operator's name for it; empty if it is not shown."""
    found, name = operand(twin, slot, dims, alone), dims.slot(twin.node.slots[slot])
    return found.told(f"#{name}" if name.isdigit() else name) if found else phrase()


def main_input(twin: Twin) -> Type | None:
    """Return the type of the first value that an edge brings to a node."""
    return next((twin.scene.graph.types.get(link.value) for link in twin.links), None)


def _result(twin: Twin, position: int, dims: Dimensions, with_name: bool) -> Phrase:
    """Describe one output: its shape, its element type if that is new, and maybe its name."""
    node, types, first = twin.node, twin.scene.graph.types, main_input(twin)
    found = types.get(node.outputs[position]) if twin.scene.options.shapes else None
    retyped = found is not None and (first is None or first.dtype != found.dtype)
    words: list[Wording] = [shorten(node.outputs[position], NAME_WIDTH)] if with_name else []
    if found and (found.shape is not None or found.kind != "tensor"):
        words.append(dims.type(found, retyped))
    elif found and retyped and first:
        words.append(found.dtype)
    return joined("  ", words)


def _results(twin: Twin, dims: Dimensions, with_names: bool) -> list[Phrase]:
    """Return the rows for a node's outputs. Outputs that read the same share one."""
    present = [position for position, name in enumerate(twin.node.outputs) if name]
    texts = {position: _result(twin, position, dims, with_names) for position in present}
    if present in ([], [0]):
        return [phrase("→ ", text) for text in texts.values() if text]
    if len(present) > 1 and len(set(texts.values())) == 1:
        return [phrase(f"→ {len(present)} of ", text) for text in {*texts.values()} if text]
    numbered = [phrase(f"→ {position}: ", text) for position, text in texts.items() if text]
    return capped(numbered, "output", 6)


def _details(twin: Twin, dims: Dimensions, alone: bool, is_open: bool) -> list[Phrase]:
    """Return the phrases for a node's constant inputs and its attributes."""
    options, node = twin.scene.options, twin.node
    slots = constant_slots(twin) if options.weights == "inside" else []
    if is_open and (node.body or node.op in ("Loop", "Scan")):
        slots = [slot for slot in slots if node.op == "Loop" and slot == 0]
    operands = [text for slot in slots if (text := _operand_phrase(twin, slot, dims, alone))]
    attributes = spelling.attributes_to_show(node, options.attributes)
    shows_kernel = 1 in slots and table.plain_name(node) in ("Conv", "ConvTranspose")
    if options.attributes == "auto" and shows_kernel:
        attributes = [a for a in attributes if a.name != "kernel_shape"]  # by default, the weight's
    if trees := spelling.tree_count(node):
        operands.append(phrase(trees))
    settings = [
        phrase(f"{shorten(a.name, 30)} = ", spelling.attribute_phrase(a, _VALUE_WIDTH))
        for a in attributes
    ]
    details = [*capped(operands, "input"), *capped(settings, "attribute")]
    if remark := runs_reversed(node):
        details.append(phrase(remark))
    return details


def distinct(twins: Sequence[Twin]) -> list[Twin]:
    """Keep one of the twins that would read the same."""

    def key(twin: Twin) -> object:
        part, node = twin.scene.part, twin.node
        operands = [
            (t.dtype, t.shape, (t.size == 1 or not could_be_weight(t)) and t.digest)
            if (t := part.flow.stored(producer, name))
            else (producer in part.roles.varying, bool(name))
            for producer, name in part.flow.operands(twin.at)
        ]
        shapes = map(part.graph.types.get, (*node.inputs, *node.outputs))
        linked = tuple([link.slot for link in twin.links])
        # The reader gives equal nodes one tuple of attributes.
        return node.op, id(node.attributes), linked, *operands, *shapes

    return list({key(twin): twin for twin in twins}.values()) if len(twins) > 1 else list(twins)


def mark_remarks(twins: Sequence[Twin]) -> list[Phrase]:
    """Return what the marks of a node say, merged so that it is true in every round."""
    remarks = merge_lists([twin.mark.remarks for twin in twins if twin.mark])
    return capped([phrase(shorten(str(text), 70)) for text in remarks], "change", 7)


def op_label(twins: Sequence[Twin], dims: Dimensions, is_open: bool = False) -> Label:
    """Label an operator. With `is_open` it is a frame, and omits what the boxes in it show."""
    first, alone = twins[0], len(twins) == 1
    options = first.scene.options
    variants = distinct(twins)
    details = merge_lists([_details(twin, dims, alone, is_open) for twin in variants])
    results = merge_lists([_results(twin, dims, options.names and alone) for twin in variants])
    if is_open and (first.node.op != "If" or first.scene.shows_layers or len(results) > 3):
        results = []
    heading = []
    if first.node.domain not in ("", "ai.onnx.ml"):
        heading.append(shorten(first.node.domain, NAME_WIDTH))
    if options.index:
        ends = twins[:1] if alone else (first, twins[-1])
        heading.append("node " + ", …, ".join(twin.scene.ref(twin.at) for twin in ends))
    if options.names and first.node.name:
        heading.append(shorten(first.node.name, NAME_WIDTH) + ("" if alone else ", …"))
    details[:0] = map(phrase, heading)
    if first.node.function and not first.node.body:
        details.append(phrase("calls a function that is not expanded here"))
    title = shorten(spelling.short_name(first.node), NAME_WIDTH)
    return Label(title, "", details, results, marked=mark_remarks(twins))
