"""Differences in words: one edit, or all of them in a few lines."""

import collections
from collections.abc import Hashable, Iterable, Iterator, Sequence

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diff.difference import NodeDiff
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.events import Event, sentences
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.diff.forests import TreeCounts
from sphinx_onnx.layers.lowering import narrow_name
from sphinx_onnx.model.graph import Attribute, Model, Node, Tensor
from sphinx_onnx.parts.parameters import could_be_weight
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Phrase, joined, merge_lists, phrase, whole

_MOST_LISTED = 8
_MOST_NAMED = 3
_MOST_IMPORTS = 3  # an optimiser lists every domain that it knows
_MANY = {
    "added default": "with a default added",
    "removed default": "with a default removed",
    "moved port": "moved",
}


def _state(value: object) -> Phrase:
    if isinstance(value, str):
        return phrase(value)
    if isinstance(value, Attribute):
        return spelling.attribute_phrase(value, 30)
    if isinstance(value, Tensor) and could_be_weight(value) and value.size > 1:
        return spelling.type_phrase(value.type)
    return phrase("none") if value is None else spelling.value_phrase(value, 30)


def _replacement(edit: Edit, verb: str) -> str:
    old, new = (spelling.operator_name(node) for node in (edit.old, edit.new))
    return f"{old} {verb} {new}" if old != new else "another overload"


def _trees_text(counts: TreeCounts) -> str:
    compared, differing = spelling.counted(counts.compared, "tree"), sum(counts[1:])
    if not differing:
        return f"{compared} the same"
    where = "" if not counts.in_leaves else f", {counts.in_leaves:,} only in leaves"
    return f"{differing:,} of {compared} differ{where}"


def edit_phrase(edit: Edit) -> Phrase:
    """Name no node or value, so that the same edit in another layer reads the same."""
    name = shorten(f"input {edit.name}" if edit.name.isdigit() else edit.name, 30)
    match edit.kind:
        case "op":
            return phrase(_replacement(edit, "→"))
        case "wiring" if edit.old == edit.new:
            return phrase(f"{name}: other source")
        case "outputs":
            return phrase("outputs: ", whole(edit.old), " → ", whole(edit.new))
        case "forest":
            return phrase(f"{name}: ", whole(edit.old), " → ", whole(edit.new))
        case "features":
            sides = ("no longer tested", edit.old), ("now tested", edit.new)
            listed = (f"{verb}: {', '.join(f'x{k}' for k in own)}" for verb, own in sides if own)
            return joined("; ", listed)
        case "trees":
            return phrase(_trees_text(edit.new))
        case "subgraph":
            return phrase(f"{name}: other inputs or outputs" if name else "other subgraphs")
    old, new = _state(edit.old), _state(edit.new)
    if (
        isinstance(edit.old, Tensor)
        and isinstance(edit.new, Tensor)
        and edit.old.dtype != edit.new.dtype
    ):
        has_other_values = (
            _are_floats(edit) and edit.old.shape == edit.new.shape and not edit.is_retyping
        )
        if not (has_other_values and edit.new.size == 1):
            old, new = (spelling.type_phrase(tensor.type) for tensor in (edit.old, edit.new))
            new = phrase(new, ", with other values" * has_other_values)
    if old == new or (edit.is_retraining and edit.new.size > _MOST_NAMED * 2):
        return phrase(f"{name}: other values")
    # As plain text, lists that differ between nodes do not merge into a list of ranges.
    is_listed = any(len(side.pieces) > 1 for side in (old, new))
    return phrase(f"{name}: ", f"{old} → {new}" if is_listed else phrase(old, " → ", new))


def model_edit_text(edit: Edit) -> str:
    name = shorten(edit.name, 60)
    match edit.kind:
        case "added port":
            return f"{edit.port} {name} added: {spelling.type_text(edit.new)}"
        case "removed port":
            return f"{edit.port} {name} removed: {spelling.type_text(edit.old)}"
        case "renamed port":
            return f"{edit.port} {shorten(edit.old, 60)} renamed to {name}"
        case "moved port":
            return f"{edit.port} {name} moved from place {edit.old + 1} to {edit.new + 1}"
        case "added default" | "removed default":
            return f"input {name}, with a default, {edit.kind.split()[0]}"
        case "ir version":
            return f"IR version: {edit.old} → {edit.new}"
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
    if after.ir_version < before.ir_version:
        texts.append(f"IR version: {before.ir_version} → {after.ir_version}")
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
    return facts | {"description": model.description, "producer": model.producer}


def headline(findings: Findings) -> str:
    if counts := ", ".join(f"{count:,} {kind}" for kind, count in findings.counts.items()):
        return f"nodes: {counts}"
    if findings.lacks_values:
        return "no node differs, but not all weights were compared"
    return (
        "no node differs"
        if findings.model_edits or _beside_the_graph(findings)
        else "no difference"
    )


def caveats(findings: Findings) -> list[str]:
    """Say which weights were not compared."""
    if findings.lacks_values:
        return ["weight values were not compared: they are not in the files"]
    return ["quantised values were not compared with the others"] * findings.has_requantised


def breaking_lines(findings: Findings) -> list[str]:
    """Name what can fail a caller. The lines about inputs, outputs and opsets have the detail."""
    names: dict[str, dict[str, None]] = {}
    for change in findings.breaking:
        names.setdefault(change["what"], {})[shorten(change["name"], 40)] = None
    listed = [
        spelling.counted(len(own), what)
        if len(own) > _MOST_NAMED
        else ", ".join(n if what == "model" else f"{what} {n}" for n in own)
        for what, own in names.items()
    ]
    return [f"can break callers: {', '.join(listed)}"] if listed else []


def outside_nodes(findings: Findings, most: int = 3 * _MOST_LISTED) -> list[str]:
    edits = findings.model_edits
    sorts = [(e.kind, e.port, bool(e.old), bool(e.new)) for e in edits]
    counts = collections.Counter(sorts)
    texts = []
    for edit, sort in zip(edits, sorts):
        is_import = edit.kind == "opset" and not (edit.old and edit.new)
        if counts[sort] > _MOST_IMPORTS and is_import:
            texts.append(f"{counts[sort]:,} opsets {'added' if edit.new else 'removed'}")
        elif counts[sort] > _MOST_IMPORTS and edit.kind in _MANY:
            texts.append(f"{counts[sort]:,} {edit.port}s {_MANY[edit.kind]}")
        else:
            texts.append(model_edit_text(edit))
    texts = list(dict.fromkeys(texts))
    texts += _beside_the_graph(findings)
    if len(texts) > most:
        texts[most - 1 :] = [f"{len(texts) - most + 1:,} more changes outside the nodes"]
    return texts


def _weights(findings: Findings) -> Iterator[str]:
    old, new = findings.weights
    if not (old.has_generated or new.has_generated):
        if old.nbytes != new.nbytes:
            sizes = " → ".join(spelling.byte_size(tally.nbytes) for tally in (old, new))
            share = f" ({new.nbytes / old.nbytes - 1:+.1%})" if old.nbytes else ""
            yield f"weight bytes: {sizes}{share}"
        if old.parameters != new.parameters:
            yield f"parameters: {old.parameters:,} → {new.parameters:,}"
    elif (old.nbytes, old.parameters) != (new.nbytes, new.parameters):
        yield "parameters were not compared: some weights are made at run time"
    yield from caveats(findings)


def _story(findings: Findings, events: list[Event]) -> list[str]:
    if not any(event.kind == "precision" for event in events):
        return sentences(events, "", "")
    old, new = findings.weights
    types = [narrow_name(dtype) for dtype in new.bytes_by_type]
    sizes = " → ".join(spelling.byte_size(tally.nbytes) for tally in (old, new))
    is_counted = old.nbytes and not (old.has_generated or new.has_generated)
    return sentences(events, types[0] if len(types) == 1 else "", sizes if is_counted else "")


def _edited_text(node: Node, alike: Sequence[Sequence[Edit]]) -> str:
    most = len(alike[0]) if any(edit.kind == "trees" for edit in alike[0]) else 3
    remarks = merge_lists([list(map(edit_phrase, edits[:most])) for edits in alike])
    listed = joined("; ", [*remarks, "…" * (len(alike[0]) > most)])
    return f"{spelling.operator_name(node)} changed ({listed})"


def _node_lines(items: Iterable[NodeDiff], is_brief: bool = False) -> list[str]:
    """If brief, edits that differ only in their numbers share a line."""
    replaced, added, removed = [], [], []
    groups: dict[Hashable, tuple[Node, list[Sequence[Edit]]]] = {}
    for _, _, old, new, edits in items:
        if old and new and edits[0].kind == "op":
            replaced.append(_replacement(edits[0], "became"))
            edits = edits[1:]
        if old and new and edits:
            key = tuple(e[:2] if is_brief else edit_phrase(e) for e in edits)
            groups.setdefault((spelling.operator_name(new), key), (new, []))[1].append(edits)
        elif old and not new:
            removed.append(spelling.operator_name(old))
        elif new and not old:
            added.append(spelling.operator_name(new))
    edited = (
        t for node, alike in groups.values() for t in [_edited_text(node, alike)] * len(alike)
    )
    lone = (("added", added), ("removed", removed))
    listed_by_kind = (f"{kind}: {', '.join(_tallied(ops))}" for kind, ops in lone if ops)
    return [*_tallied(replaced), *_tallied(edited), *listed_by_kind]


def beyond_events(edits: Iterable[Edit], events: Iterable[Event]) -> list[Edit]:
    """Return the edits of a node that its events do not account for."""
    kinds = {event.kind for event in events}
    has_weights_told = not kinds.isdisjoint(("folded", "changed", "fused", "spelt", "rewritten"))

    def is_told(edit: Edit) -> bool:
        if edit.kind == "constant":
            is_requantised = not (edit.old and edit.new) or edit.old.dtype != edit.new.dtype
            is_converted = edit.is_retyping or (is_requantised and not _are_floats(edit))
            return has_weights_told or ("precision" in kinds and is_converted)
        return edit.kind == "op" or (edit.kind == "wiring" and "rewritten" in kinds)

    return [edit for edit in edits if not (is_told(edit) or "plumbing" in kinds)]


def _are_floats(edit: Edit) -> bool:
    return all(tensor and "float" in tensor.dtype for tensor in (edit.old, edit.new))


def _untold(findings: Findings) -> Iterator[NodeDiff]:
    """Yield the differences that no event accounts for."""
    for item in findings.items:
        events = _events_of(findings, item)
        if not item.edits:  # a new precision explains only casts and quantisers, as events do
            yield from [item] * all(event.kind == "precision" for event in events)
        elif rest := beyond_events(item.edits, events) if events else item.edits:
            yield item._replace(edits=rest)


def _events_of(findings: Findings, item: NodeDiff) -> list[Event]:
    refs = zip((item.old_ref, item.new_ref), findings.told)
    return [e for ref, told in refs if ref and ref.isdigit() for _, e in told.get(int(ref), ())]


def _retraining(findings: Findings, items: Iterable[NodeDiff]) -> tuple[list[str], list[NodeDiff]]:
    """Tell the weights that only have other values in one line. Return the other differences."""
    names: dict[int, str] = {}
    rest = []
    for item in items:
        others = [edit for edit in item.edits if not edit.is_retraining]
        for edit in (edit for edit in item.edits if edit.is_retraining and item.new):
            assert item.new
            slots = dict(zip(item.new.slots, item.new.inputs))
            names[id(edit.new)] = slots.get(edit.name) or "".join(item.new.outputs[:1])
        if others or not item.edits:
            rest.append(item._replace(edits=others))
    if not names:
        return [], rest
    verb = "have" if len(names) > 1 else "has"
    line = f"{spelling.counted(len(names), 'weight')} {verb} other values"
    if len(names) <= _MOST_NAMED:
        line += f" ({', '.join(shorten(name, 40) for name in names.values())})"
    is_all = not (rest or findings.events or findings.model_edits)
    return [f"same graph; {line}" if is_all else line], rest


def heading_lines(findings: Findings, shows_all: bool) -> list[str]:
    """Say what happened. A figure that `shows_all` needs no count of what is plain to see."""
    major, minor = ([e for e in findings.events if e.is_minor is which] for which in (False, True))
    retrained, rest = _retraining(findings, _untold(findings))
    story = _story(findings, major)
    if shows_all:
        return [*story, *retrained]
    # Each has its own room, so that sweeping events cannot crowd out a small change.
    lines = _capped(story, _MOST_LISTED - 2) + retrained
    lines += _capped(_node_lines(rest, is_brief=True), max(4, _MOST_LISTED - len(lines)))
    return lines + ([", ".join(_story(findings, minor))] if minor else [])


def _capped(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], f"{len(lines) - most + 1:,} more kinds of change"]


def event_lines(findings: Findings) -> list[str]:
    """Tell each event once, then the other changes, then the operators that came and went."""
    retrained, rest = _retraining(findings, _untold(findings))
    lone = [item for item in findings.items if not item.edits]
    requantised = [
        item._replace(edits=item.edits[:1])
        for item in findings.items
        if item.edits and item.edits[0].kind == "op"
        if {event.kind for event in _events_of(findings, item)} == {"precision"}
    ]
    routine = [e for e in findings.events if e.is_minor and e.result == "changed"]
    return [
        *_story(findings, [event for event in findings.events if not event.is_minor]),
        *retrained,
        *_node_lines([*requantised, *(item for item in rest if item.edits), *lone]),
        *_story(findings, routine),
    ]


def summary_lines(findings: Findings) -> list[str]:
    sides = zip(findings.options.labels, findings.parts)
    sizes = [
        f"{shorten(label, 60)} ({spelling.counted(len(part.chosen), 'node')})"
        for label, part in sides
    ]
    return [
        " → ".join(sizes),
        headline(findings),
        *event_lines(findings),
        *breaking_lines(findings),
        *outside_nodes(findings),
        *_weights(findings),
    ]
