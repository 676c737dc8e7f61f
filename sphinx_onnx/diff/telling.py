"""Differences in words: one edit, or all of them in a few lines."""

import collections
from collections.abc import Iterable, Iterator

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.model.graph import Attribute, Model, Tensor
from sphinx_onnx.parts.parameters import Parameters, could_be_weight
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Phrase, joined, phrase, whole

VALUES_ABSENT = "weight values were not compared: they are not in the files"
_MOST_LISTED = 8


def _state(value: object) -> Phrase:
    if isinstance(value, Attribute):
        return spelling.attribute_phrase(value, 30)
    if isinstance(value, Tensor) and could_be_weight(value) and value.size > 1:
        return spelling.type_phrase(value.type)
    return phrase("none") if value is None else spelling.value_phrase(value, 30)


def _replacement(edit: Edit, verb: str) -> str:
    old, new = (spelling.operator_name(node) for node in (edit.old, edit.new))
    return f"{old} {verb} {new}" if old != new else "another overload"


def edit_phrase(edit: Edit) -> Phrase:
    """Name no node or value, so that the same edit in another layer reads the same."""
    name = shorten(f"input {edit.name}" if edit.name.isdigit() else edit.name, 30)
    match edit.kind:
        case "op":
            return phrase(_replacement(edit, "→"))
        case "wiring":
            return phrase(f"{name}: other source")
        case "outputs":
            return phrase("outputs: ", whole(edit.old), " → ", whole(edit.new))
        case "subgraph":
            return phrase(f"{name}: other inputs or outputs" if name else "other subgraphs")
    old, new = _state(edit.old), _state(edit.new)
    if (
        isinstance(edit.old, Tensor)
        and isinstance(edit.new, Tensor)
        and edit.old.dtype != edit.new.dtype
    ):
        old, new = (spelling.type_phrase(tensor.type) for tensor in (edit.old, edit.new))
    return phrase(f"{name}: ", phrase(old, " → ", new) if old != new else "other values")


def model_edit_text(edit: Edit) -> str:
    name = shorten(edit.name, 60)
    match edit.kind:
        case "added port":
            return f"{edit.port} {name} added: {spelling.type_text(edit.new)}"
        case "removed port":
            return f"{edit.port} {name} removed: {spelling.type_text(edit.old)}"
        case "order":
            return f"{edit.port}s: in another order"
        case "defaults":
            return f"inputs with a default: {edit.old} → {edit.new}"
        case "source":
            return f"output {name}: other source"
        case "opset":
            return f"opset {name or 'ai.onnx'}: {edit.old or 'none'} → {edit.new or 'none'}"
        case "function":
            return f"function {name}: other inputs, outputs, attributes or opsets"
        case "function default":
            return f"default of function {name}: {_state(edit.old)} → {_state(edit.new)}"
        case "unused":
            return "unused initializers: " + (
                f"{edit.old} → {edit.new}" if edit.old != edit.new else "other values"
            )
    old, new = map(spelling.type_text, (edit.old, edit.new))
    return f"{edit.port} {name}: {old} → {new}"


def _tallied(texts: Iterable[str]) -> list[str]:
    counts = sorted(collections.Counter(texts).items(), key=lambda pair: (-pair[1], pair[0]))
    listed = [f"{count:,} {text}" for text, count in counts[:_MOST_LISTED]]
    rest = sum(count for _, count in counts[_MOST_LISTED:])
    return [*listed, f"{rest:,} more"] if rest else listed


def _beside_the_graph(findings: Findings) -> list[str]:
    """Tell what differs without changing what the models compute."""
    if findings.asked.narrows:
        return []
    before, after = findings.difference.before, findings.difference.after
    texts = []
    olds, news = map(_facts, (before, after))
    for name in (name for name in olds | news if olds.get(name) != news.get(name)):
        old, new = (shorten(facts.get(name) or "none", 30) for facts in (olds, news))
        texts.append(f"{shorten(name, 40)}: {f'{old} → {new}' if old != new else 'other text'}")
    diff = findings.difference.graph
    pairs = ((diff.before.nodes[a], diff.after.nodes[b]) for a, b in diff.partners.items())
    if count := sum(old.metadata != new.metadata for old, new in pairs):
        texts.append(f"other metadata on {spelling.counted(count, 'node')}")
    about = [
        {diff.values.get(port, port): dict(text) for port, text in diff.before.about.items()},
        {port: dict(text) for port, text in diff.after.about.items()},
    ]
    if about[0] != about[1]:
        texts.append("other metadata on the graph, its inputs or its outputs")
    unshown = dict.fromkeys((*before.unshown, *after.unshown))
    return texts + [f"not compared: {name}" for name in unshown]


def _facts(model: Model) -> dict[str, str]:
    facts = {f"metadata {key}": text for key, text in model.metadata.items()}
    own = model.description, model.producer, str(model.ir_version)
    return facts | dict(zip(("description", "producer", "IR version"), own))


def headline(findings: Findings) -> str:
    counts = ", ".join(f"{count:,} {kind}" for kind, count in findings.counts.items())
    return (
        f"nodes: {counts}"
        if counts
        else "no node differs"
        if findings.model_edits or _beside_the_graph(findings)
        else "no difference"
    )


def outside_nodes(findings: Findings, most: int = _MOST_LISTED) -> list[str]:
    texts = [model_edit_text(edit) for edit in findings.model_edits]
    texts += _beside_the_graph(findings)
    if len(texts) > most:
        texts[most - 1 :] = [f"{len(texts) - most + 1:,} more changes outside the nodes"]
    return texts


def _weights(findings: Findings) -> Iterator[str]:
    old, new = (Parameters(part).total for part in findings.parts)
    if not (old.has_generated or new.has_generated):
        if old.nbytes != new.nbytes:
            sizes = " → ".join(spelling.byte_size(tally.nbytes) for tally in (old, new))
            share = f" ({new.nbytes / old.nbytes - 1:+.1%})" if old.nbytes else ""
            yield f"weight bytes: {sizes}{share}"
        if old.parameters != new.parameters:
            yield f"parameters: {old.parameters:,} → {new.parameters:,}"
    elif (old.nbytes, old.parameters) != (new.nbytes, new.parameters):
        yield "parameters were not compared: some weights are made at run time"
    if findings.lacks_values:
        yield VALUES_ABSENT


def summary_lines(findings: Findings) -> list[str]:
    sides = zip(findings.options.labels, findings.parts)
    sizes = [
        f"{shorten(label, 60)} ({spelling.counted(len(part.chosen), 'node')})"
        for label, part in sides
    ]
    replaced, edited, added, removed = [], [], [], []
    for _, _, old, new, edits in findings.items:
        if old and new and edits[0].kind == "op":
            replaced.append(_replacement(edits[0], "became"))
        elif old and new:
            listed = joined("; ", [*map(edit_phrase, edits[:3]), "…" if len(edits) > 3 else ""])
            edited.append(f"{spelling.operator_name(new)} changed ({listed})")
        elif old:
            removed.append(spelling.operator_name(old))
        elif new:
            added.append(spelling.operator_name(new))
    return [
        " → ".join(sizes),
        headline(findings),
        *_tallied(replaced),
        *_tallied(edited),
        *(
            f"{kind}: {', '.join(_tallied(ops))}"
            for kind, ops in (("added", added), ("removed", removed))
            if ops
        ),
        *outside_nodes(findings),
        *_weights(findings),
    ]
