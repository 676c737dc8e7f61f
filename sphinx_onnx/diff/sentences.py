"""All differences in a few lines."""

import collections
from collections.abc import Hashable, Iterable, Iterator, Sequence

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diff.accounting import events_of, untold
from sphinx_onnx.diff.difference import NodeDiff
from sphinx_onnx.diff.edit_words import edit_phrase, model_edit_text, replacement
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.events import Event, sentences
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.layers.lowering import narrow_name
from sphinx_onnx.model.graph import Model, Node
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Wording, joined

_MOST_LISTED = 8
_MOST_NAMED = 3
_MOST_IMPORTS = 3  # an optimiser lists every domain that it knows
_MANY = {
    "added default": "with a default added",
    "removed default": "with a default removed",
    "moved port": "moved",
}


def _tallied(texts: Iterable[str]) -> list[str]:
    """Write each distinct text after its count, the commonest first, and sum up the rest."""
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
    about = {diff.values.get(port, port): dict(text) for port, text in diff.before.about.items()}
    if about != {port: dict(text) for port, text in diff.after.about.items()}:
        texts.append("other metadata on the graph, its inputs or its outputs")
    unshown = dict.fromkeys((*before.unshown, *after.unshown))
    return texts + [f"not compared: {name}" for name in unshown]


def _facts(model: Model) -> dict[str, str]:
    facts = {f"metadata {key}": text for key, text in model.metadata.items()}
    return facts | {"description": model.description, "producer": model.producer}


def headline(findings: Findings) -> str:
    """Count the added, removed and changed nodes in one line, or say that none differs."""
    if counts := ", ".join(f"{count:,} {kind}" for kind, count in findings.counts.items()):
        return f"nodes: {counts}"
    if findings.lacks_values:
        return "no node differs, but not all weights were compared"
    differs = findings.model_edits or _beside_the_graph(findings)
    return "no node differs" if differs else "no difference"


def caveats(findings: Findings) -> list[str]:
    """Say which weights were not compared."""
    if findings.lacks_values:
        some = "some " * findings.has_some_values
        return [f"{some}weight values were not compared: they are not in the files"]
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
    """Return at most `most` lines on inputs, outputs, opsets, functions and metadata."""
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
    texts = [*dict.fromkeys(texts), *_beside_the_graph(findings)]
    return _capped(texts, most, "changes outside the nodes")


def _weights(findings: Findings) -> Iterator[str]:
    """Yield lines on how the weights' size has changed, and on what was not compared."""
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
    """Put events in sentences. A change of precision gets the weights' sizes."""
    if not any(event.kind == "precision" for event in events):
        return sentences(events, "", "")
    old, new = findings.weights
    types = [narrow_name(dtype) for dtype in new.bytes_by_type]
    sizes = " → ".join(spelling.byte_size(tally.nbytes) for tally in (old, new))
    is_counted = old.nbytes and not (old.has_generated or new.has_generated)
    return sentences(events, types[0] if len(types) == 1 else "", sizes if is_counted else "")


def _edited_texts(node: Node, alike: Sequence[Sequence[Edit]], is_brief: bool) -> list[str]:
    """Return a text for each node. If brief, many that differ only in their values share one."""

    def text(remarks: Sequence[Wording]) -> str:
        most = len(remarks) if any(edit.kind == "trees" for edit in alike[0]) else _MOST_NAMED
        listed = joined("; ", [*remarks[:most], "…" * (len(remarks) > most)])
        return f"{spelling.operator_name(node)} changed ({listed})"

    phrases = [list(map(edit_phrase, edits)) for edits in alike]
    if is_brief and len(set(map(tuple, phrases))) > _MOST_NAMED:
        columns = zip(alike[0], zip(*phrases))
        shared = [each[0] if len(set(each)) == 1 else f"other {e.name}" for e, each in columns]
        return [text(shared)] * len(alike)
    return list(map(text, phrases))


def _node_lines(items: Iterable[NodeDiff], is_brief: bool = False) -> list[str]:
    """Tally replaced, edited, added and removed nodes by their operators."""
    replaced, added, removed = [], [], []
    groups: dict[Hashable, tuple[Node, list[Sequence[Edit]]]] = {}
    for _, _, old, new, edits in items:
        if old and new and edits[0].kind == "op":
            replaced.append(replacement(edits[0], "became"))
            edits = edits[1:]
        if old and new and edits:
            key = tuple(edit[:2] for edit in edits)
            groups.setdefault((spelling.operator_name(new), key), (new, []))[1].append(edits)
        elif old and not new:
            removed.append(spelling.operator_name(old))
        elif new and not old:
            added.append(spelling.operator_name(new))
    edited = (text for group in groups.values() for text in _edited_texts(*group, is_brief))
    lone = (("added", added), ("removed", removed))
    listed_by_kind = (f"{kind}: {', '.join(_tallied(ops))}" for kind, ops in lone if ops)
    return [*_tallied(replaced), *_tallied(edited), *listed_by_kind]


def _retraining(findings: Findings, items: Iterable[NodeDiff]) -> tuple[list[str], list[NodeDiff]]:
    """Tell the weights that only have other values in one line. Return the other differences."""
    names: dict[int, str] = {}
    rest = []
    for item in items:
        others = [edit for edit in item.edits if not edit.is_retraining]
        for edit in item.edits:
            if edit.is_retraining and item.new:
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
    """Return the lines above a figure that say what happened.

    A figure that `shows_all` gets no count of the nodes that are plain to see.
    """
    major, minor = ([e for e in findings.events if e.is_minor is which] for which in (False, True))
    retrained, rest = _retraining(findings, untold(findings))
    story = _story(findings, major)
    if shows_all:
        return [*story, *retrained]
    # Each has its own room, so that sweeping events cannot crowd out a small change.
    lines = _capped(story, _MOST_LISTED - 2) + retrained
    lines += _capped(_node_lines(rest, is_brief=True), max(4, _MOST_LISTED - len(lines)))
    return lines + ([", ".join(_story(findings, minor))] if minor else [])


def _capped(lines: list[str], most: int, what: str = "kinds of change") -> list[str]:
    """Keep at most `most` lines. If some must go, the last one counts them as `what`."""
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], f"{len(lines) - most + 1:,} more {what}"]


def event_lines(findings: Findings) -> list[str]:
    """Tell each event once, then the other changes, then what only serves the events."""
    retrained, rest = _retraining(findings, untold(findings))
    requantised = [
        item._replace(edits=item.edits[:1])
        for item in findings.items
        if item.edits and item.edits[0].kind == "op"
        if {event.kind for event in events_of(findings, item)} == {"precision"}
    ]
    return [
        *_story(findings, [event for event in findings.events if not event.is_minor]),
        *retrained,
        *_node_lines(rest),
        *_node_lines(requantised),
        *(_routine_line(findings, event) for event in findings.events if event.is_minor),
    ]


def _routine_line(findings: Findings, event: Event) -> str:
    (line,) = _story(findings, [event])
    graphs = findings.difference.graph.before, findings.difference.graph.after
    ops = (graph.nodes[node].op for graph, nodes in zip(graphs, event.nodes) for node in nodes)
    return f"{line}: {', '.join(_tallied(ops))}" if event.kind == "carriers" else line


def summary_lines(findings: Findings) -> list[str]:
    """Return the lines of the `summary` view."""
    sides = zip(findings.options.labels, findings.parts)
    sizes = [f"{shorten(n, 60)} ({spelling.counted(len(p.chosen), 'node')})" for n, p in sides]
    return [
        " → ".join(sizes),
        headline(findings),
        *event_lines(findings),
        *breaking_lines(findings),
        *outside_nodes(findings),
        *_weights(findings),
    ]
