"""Which differences the events account for, and which are left to be told one by one."""

from collections.abc import Iterable, Iterator

from sphinx_onnx.diff.difference import NodeDiff
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.events import Event
from sphinx_onnx.diff.findings import Findings


def beyond_events(edits: Iterable[Edit], events: Iterable[Event]) -> list[Edit]:
    """Return the edits of a node that its events do not account for."""
    kinds = {event.kind for event in events}
    has_weights_told = not kinds.isdisjoint(("folded", "changed", "fused", "spelt", "rewritten"))

    def is_told(edit: Edit) -> bool:
        if edit.kind == "constant":
            is_requantised = not (edit.old and edit.new) or edit.old.dtype != edit.new.dtype
            is_converted = edit.is_retyping or (is_requantised and not edit.is_of_floats)
            return has_weights_told or ("precision" in kinds and is_converted)
        return edit.kind == "op" or (edit.kind == "wiring" and "rewritten" in kinds)

    return [edit for edit in edits if not (is_told(edit) or "plumbing" in kinds)]


def events_of(findings: Findings, item: NodeDiff) -> list[Event]:
    """Return the events that a node of the main graph is part of, on either side."""
    refs = zip((item.old_ref, item.new_ref), findings.told)
    return [e for ref, told in refs if ref and ref.isdigit() for _, e in told.get(int(ref), ())]


def untold(findings: Findings) -> Iterator[NodeDiff]:
    """Yield the differences that no event accounts for."""
    for item in findings.items:
        events = events_of(findings, item)
        if not item.edits:  # a new precision explains only casts and quantisers, as events do
            if all(event.kind == "precision" for event in events):
                yield item
        elif rest := beyond_events(item.edits, events) if events else item.edits:
            yield item._replace(edits=rest)
