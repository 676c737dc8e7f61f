"""The text of an operator's box. Where it stands for several rounds, it is true of them all."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.drawing.diagram import Row, Span, pack
from sphinx_onnx.figure.dimensions import Dimensions
from sphinx_onnx.figure.scenes import Twin
from sphinx_onnx.graph.parameters import could_be_weight
from sphinx_onnx.operators import traits
from sphinx_onnx.wording import spelling

NAME_WIDTH = 44
_MOST_PHRASES = 10
_VALUE_WIDTH = 30
_ANONYMOUS = re.compile(r"::|/|\.|^_|^(val|const|tmp|var)\w*\d$|^\d+$", re.IGNORECASE)
_TOKEN = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


@dataclass
class Label:
    title: str
    aside: str = ""  # after the title, muted
    details: list[str] = field(default_factory=list)  # these share rows where they fit
    results: list[str] = field(default_factory=list)
    symbols: set[str] = field(default_factory=set)  # short dimension names in it

    def rows(self, width: float, sign: str = "") -> list[Row]:
        heading = [
            (Span(sign + self.title, "title"),),
            *([(Span(self.aside),)] if self.aside else []),
        ]
        rows = pack(heading, width, "  ")
        rows += pack(((Span(text),) for text in self.details), min(width, 200))
        return rows + [
            row for text in self.results for row in pack([(Span(text, "accent"),)], width)
        ]


def merge(texts: Sequence[str]) -> str:
    """Join the rounds' texts: numbers that differ become a range."""
    distinct = list(dict.fromkeys(texts))
    if len(distinct) == 1:
        return distinct[0]
    split = [_TOKEN.split(text) for text in distinct]
    if any(tokens[::2] != split[0][::2] for tokens in split):
        words = zip(*(text.split(" ") for text in distinct))
        shared = [w[0] for w in itertools.takewhile(lambda w: len(set(w)) == 1, words)]
        return " ".join([*shared, "varies"])
    merged = []
    for tokens in zip(*split):
        same = len(set(tokens)) == 1
        merged.append(tokens[0] if same else f"{min(tokens, key=float)}…{max(tokens, key=float)}")
    return "".join(merged)


def merge_lists(lists: Sequence[Sequence[str]]) -> list[str]:
    if len({len(texts) for texts in lists}) > 1:
        return [text for text in lists[0] if all(text in texts for texts in lists)]
    return [merge(texts) for texts in zip(*lists)]


def capped(phrases: list[str], noun: str, most: int = _MOST_PHRASES) -> list[str]:
    if len(phrases) <= most:
        return phrases
    return [*phrases[: most - 1], f"… {spelling.counted(len(phrases) - most + 1, 'more ' + noun)}"]


def constant_slots(twin: Twin) -> list[int]:
    """Return the inputs that no edge brings."""
    linked = {link.slot for link in twin.scene.part.links[twin.at] if link.via != "shape"}
    return [slot for slot, name in enumerate(twin.node.inputs) if name and slot not in linked]


def operand_text(twin: Twin, slot: int, dims: Dimensions, alone: bool) -> str:
    """Describe a weight or a constant; nothing for a shape that is worked out on the way."""
    part, node, options = twin.scene.part, twin.node, twin.scene.options
    name, producer = node.inputs[slot], part.flow.producers[twin.at][slot]
    tensor = part.flow.stored(producer, name)
    found = tensor.type if tensor else part.graph.types.get(name)
    is_computed = producer in part.roles.varying
    if not tensor and found and found.dtype == "int64" and slot and len(found.shape or ()) <= 1:
        return ""
    is_telling = len(name) <= 12 and not _ANONYMOUS.search(name) and tensor is not None
    words = [shorten(name, NAME_WIDTH)] if alone and (options.names or is_telling) else []
    if words and words[0].lower() == node.slots[slot].lower():
        words = []
    beside = (*node.outputs[:1], *(link.value for link in part.links[twin.at][:1]))
    dtypes = [other.dtype for other in map(part.graph.types.get, beside) if other]
    usual = found is not None and found.dtype in ("int64", *dtypes)
    if (
        tensor
        and spelling.is_small(tensor)
        and (alone or not could_be_weight(tensor) or tensor.size == 1)
    ):
        values = spelling.tensor_values(tensor, _VALUE_WIDTH)
        values = values.replace(str(2**63 - 1), "INT64_MAX").replace(str(-(2**63)), "INT64_MIN")
        if len(values) <= _VALUE_WIDTH or not could_be_weight(tensor):
            words += [*([] if usual else [tensor.dtype]), "=", values]
    if "=" not in words:
        words = [f"{word}:" for word in words if found] + ["computed"] * (is_computed or not found)
        if found:
            words.append(dims.type(found, not usual))
    if name in part.graph.defaults:
        words.append("(default)")
    return " ".join(words)


def operand_phrase(twin: Twin, slot: int, dims: Dimensions, alone: bool) -> str:
    text, name = operand_text(twin, slot, dims, alone), shorten(twin.node.slots[slot], 20)
    name = f"#{name}" if name.isdigit() else name
    return text and f"{name}{' ' if text.startswith('=') else '  '}{text}"


def result_text(twin: Twin, position: int, dims: Dimensions, with_name: bool) -> str:
    node, types = twin.node, twin.scene.graph.types
    found = types.get(node.outputs[position]) if twin.scene.options.shapes else None
    given = (
        types.get(link.value) for link in twin.scene.part.links[twin.at] if link.via != "shape"
    )
    first = next(given, None)
    retyped = found is not None and (first is None or first.dtype != found.dtype)
    words = [shorten(node.outputs[position], NAME_WIDTH)] if with_name else []
    if found and (found.shape is not None or found.kind != "tensor"):
        words.append(dims.type(found, retyped))
    elif found and retyped and first:
        words.append(found.dtype)
    return "  ".join(filter(None, words))


def _results(twin: Twin, dims: Dimensions, with_names: bool) -> list[str]:
    present = [position for position, name in enumerate(twin.node.outputs) if name]
    texts = {position: result_text(twin, position, dims, with_names) for position in present}
    if present in ([], [0]):
        return [f"→ {text}" for text in texts.values() if text]
    if len(present) > 1 and len(set(texts.values())) == 1:
        return [f"→ {len(present)} of {text}" for text in {*texts.values()} if text]
    return capped(
        [f"→ {position}: {text}" for position, text in texts.items() if text], "output", 6
    )


def _details(twin: Twin, dims: Dimensions, alone: bool, is_open: bool) -> list[str]:
    options, node = twin.scene.options, twin.node
    slots = constant_slots(twin) if options.weights == "inside" else []
    if is_open and (node.body or node.op in ("Loop", "Scan")):
        slots = [slot for slot in slots if node.op == "Loop" and slot == 0]
    operands = [text for slot in slots if (text := operand_phrase(twin, slot, dims, alone))]
    attributes = spelling.attributes_to_show(node, options.attributes)
    if options.attributes == "auto" and 1 in slots and "Conv" in node.op:
        attributes = [a for a in attributes if a.name != "kernel_shape"]  # by default, the weight's
    operands += filter(None, [spelling.tree_count(node)])
    settings = [
        f"{shorten(a.name, 30)} = {spelling.attribute_text(a, _VALUE_WIDTH)}" for a in attributes
    ]
    remark = traits.runs_reversed(node)
    return [*capped(operands, "input"), *capped(settings, "attribute"), *[remark] * bool(remark)]


def distinct(twins: Sequence[Twin]) -> list[Twin]:
    """Keep one of the twins that would read the same."""

    def key(twin: Twin) -> object:
        types, flow = twin.scene.graph.types, twin.scene.part.flow
        stored = (flow.stored(*operand) for operand in flow.operands(twin.at))
        values = tuple(t.digest for t in stored if t and (t.size == 1 or not could_be_weight(t)))
        shapes = tuple(map(types.get, (*twin.node.inputs, *twin.node.outputs)))
        return values, shapes, twin.scene.hierarchy.likeness.exact[twin.at]

    return list({key(twin): twin for twin in twins}.values()) if len(twins) > 1 else list(twins)


def op_label(twins: Sequence[Twin], dims: Dimensions, is_open: bool = False) -> Label:
    """An open frame leaves out what the boxes in it show."""
    first, alone = twins[0], len(twins) == 1
    options = first.scene.options
    dims.used = set()
    variants = distinct(twins)
    details = merge_lists([_details(twin, dims, alone, is_open) for twin in variants])
    results = merge_lists([_results(twin, dims, options.names and alone) for twin in variants])
    if is_open and first.node.op != "If":
        results = []
    if changes := [change for twin in twins if (change := twin.scene.change(twin.at))]:
        remarks = merge_lists([change.remarks for change in changes])
        results[:0] = capped([shorten(remark, 70) for remark in remarks], "change", 5)
    if options.names and first.node.name:
        details.insert(0, shorten(first.node.name, NAME_WIDTH) + ("" if alone else ", …"))
    if options.index:
        details.insert(0, f"node {first.ref}" + ("" if alone else f", …, {twins[-1].ref}"))
    if first.node.domain not in ("", "ai.onnx.ml"):
        details.insert(0, shorten(first.node.domain, NAME_WIDTH))
    return Label(shorten(first.node.op or "?", NAME_WIDTH), "", details, results, dims.used)
