"""A model's facts in brief, for a row of a table or for a sentence."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.labels.terminal_labels import families
from sphinx_onnx.operators.macs import Macs, count_graph
from sphinx_onnx.summary.counts import Counts
from sphinx_onnx.summary.formula import formula_text
from sphinx_onnx.wording import spelling

# A value and its text. A number that is not exact has no value; an absent fact has no text.
ModelFact = tuple[Any, str]
_ABSENT: ModelFact = None, ""
_MOST_LISTED = 4
_PORTS_WIDTH = 80  # characters, beyond which ports are only counted


def facts_of(counts: Counts) -> dict[str, ModelFact]:
    """Return each fact by the name of its column."""
    model, inner = counts.model, len(counts.inner)
    nodes = f"{len(counts.nodes):,}" + (f" (and {inner:,} in subgraphs)" if inner else "")
    facts = {
        "parameters": _parameters(counts),
        "macs": _work(counts, 1),
        "flops": _work(counts, 2),
        "size": _size(counts),
        "precision": _precision(counts),
        "opset": _opset(counts),
        "nodes": (len(counts.nodes), nodes),
        "inputs": (counts.inputs, _ports(counts.inputs)),
        "outputs": (counts.outputs, _ports(counts.outputs)),
        "producer": (model.producer or None, shorten(model.producer, 120)),
    }
    for key, text in model.metadata.items():
        facts[f"metadata:{key}"] = text, shorten(" ".join(text.split()), 400)
    return facts


def input_shapes(counts: Counts) -> str:
    """Say at which sizes the work is counted: each shape that an input has, once."""
    shapes = (port["shape"] for port in counts.inputs if port["shape"])
    spelt = (", ".join("?" if size is None else str(size) for size in each) for each in shapes)
    return _listed([f"[{shorten(text, 80)}]" for text in dict.fromkeys(spelt)])


def _stored(counts: Counts, number: int, spell: Callable[[int], str]) -> ModelFact:
    """Weights that are made at run time are not in the file, and so not in the number."""
    if not counts.weights.has_generated:
        return number, spell(number)
    return None, f"at least {spell(number)}" if number else "unknown"


def _parameters(counts: Counts) -> ModelFact:
    if counts.estimators and not counts.weights.parameters:
        return _ABSENT  # as on the card, where a zero would mislead
    return _stored(counts, counts.weights.parameters, "{:,}".format)


def _size(counts: Counts) -> ModelFact:
    held = [estimator.get("bytes") for estimator in counts.estimators]
    if None in held:
        return None, "unknown"
    return _stored(counts, counts.weights.nbytes + sum(filter(None, held)), spelling.byte_size)


def _work(counts: Counts, factor: int) -> ModelFact:
    if counts.estimators and not counts.macs.count:
        return _ABSENT
    work = Macs(counts.macs.count * factor, counts.macs.uncounted)
    is_padded = any(node.domain == "com.microsoft.nchwc" for node in counts.own)
    if work.uncounted and not work.count:
        return None, f"{formula_text(work)} ({_why_unknown(counts)})"
    return work.exact, formula_text(work) + " (with padded channels)" * is_padded


def _why_unknown(counts: Counts) -> str:
    for node in (node for node in counts.own if node.op == "If" and node.graphs):
        first, *others = (count_graph(graph) for _, graph in node.graphs)
        if "If" in counts.macs.uncounted and any(other != first for other in others):
            return "the branches of an If differ"
    missed = [shorten(op, 40) for op in sorted(counts.macs.uncounted)]
    return f"{_listed(missed, ', ')} not counted"


def _precision(counts: Counts) -> ModelFact:
    """Name the precisions of the layers' weights, the commonest first.

    The layers know best, as a file packs 4-bit weights into bytes and keeps scales beside them.
    """
    of_layers = collections.Counter(x.precision for _, x in counts.layers if x.precision)
    found = of_layers or collections.Counter(counts.weights.bytes_by_type)
    text = "; ".join(name for name, _ in found.most_common())
    return text or None, text


def _opset(counts: Counts) -> ModelFact:
    """The value is the standard domain's version. The text adds the other domains in use."""
    nodes = (inner for node in counts.own for inner in node.with_inner())
    used = {node.domain for node in nodes if not node.function}
    versions = dict(counts.model.opsets)
    others = [f"{shorten(d, 60)} {version}" for d, version in versions.items() if d and d in used]
    standard = versions.get("")
    return standard, ", ".join(others if standard is None else [str(standard), *others])


def _ports(ports: Sequence[dict[str, Any]]) -> str:
    """List inputs or outputs, with those of one type together. A long list is cut."""
    types = {port["name"]: port["type"] for port in ports}
    by_type: dict[str, dict[str, list[str]]] = {}
    for family, names in families(types).items():
        by_type.setdefault(types[names[0]], {})[family] = names
    said, rest = list[str](), len(types)
    for text, group in by_type.items():
        listed = f"{_listed([shorten(family, 60) for family in group], ', ')}: {text}"
        if said and len("; ".join([*said, listed])) > _PORTS_WIDTH:
            return "; ".join([*said, f"… {rest:,} more"])
        said.append(listed)
        rest -= sum(map(len, group.values()))
    return "; ".join(said)


def _listed(texts: Sequence[str], separator: str = "; ") -> str:
    if len(texts) > _MOST_LISTED + 1:
        texts = [*texts[:_MOST_LISTED], f"… {len(texts) - _MOST_LISTED:,} more"]
    return separator.join(texts)
