"""The changes that can fail a caller of the first model."""

from collections.abc import Iterable, Iterator, Mapping

from sphinx_onnx.diff.difference import Difference
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Graph, Type
from sphinx_onnx.model.knowledge import Knowledge
from sphinx_onnx.model.sizes import Atom, Extent, Size
from sphinx_onnx.wording.spelling import type_text

_ORDER = ("input", "output", "opset", "model")
_Symbols = Mapping[Atom, Extent]  # the second model's sizes, in terms of the first one's inputs


def _is_retyped(old: Type, new: Type) -> bool:
    if old.kind != new.kind or (old.dtype and new.dtype and old.dtype != new.dtype):
        return True
    return bool(old.inner and new.inner and _is_retyped(old.inner, new.inner))


def _innermost(found: Type) -> Type:
    return _innermost(found.inner) if found.inner else found


def _symbols(pairs: Iterable[tuple[Type, Type]]) -> dict[Atom, Extent]:
    """Map each named size of the second types to the size in its place in the first."""
    found: dict[Atom, Extent] = {}
    for old, new in pairs:
        for given, taken in zip(old.shape or (), new.shape or ()):
            if isinstance(taken, Size) and taken.atom and given is not None:
                found.setdefault(taken.atom, given)
    return found


def _on_old_inputs(size: Dim, symbols: _Symbols) -> Dim:
    """Restate a size in terms of the first model's inputs; None if they do not settle it."""

    def replacement(atom: Atom) -> Extent:
        args = [sizes.replaced(a, replacement) if isinstance(a, Size) else a for a in atom.args]
        return Knowledge().rebuilt(atom, args) if args else symbols[atom]

    if not isinstance(size, Size):
        return size
    is_settled = all(atom.args or atom in symbols for atom in sizes.atoms_in(size))
    return sizes.replaced(size, replacement) if is_settled else None


def _takes_fewer(old: Type, new: Type, symbols: _Symbols) -> bool:
    """Tell whether an input may refuse a shape that it used to take."""
    if new.shape is None:
        return False
    if old.shape is None or len(old.shape) != len(new.shape):
        return True
    needed = (_on_old_inputs(size, symbols) for size in new.shape)
    return any(size not in (None, given) for given, size in zip(old.shape, needed))


def _gives_other(old: Type, new: Type, symbols: _Symbols, own: _Symbols) -> bool:
    """Tell whether an output is known to have another shape for the same inputs."""
    if old.shape is None or new.shape is None:
        return False
    olds = [_on_old_inputs(size, own) for size in old.shape]
    news = [_on_old_inputs(size, symbols) for size in new.shape]
    return len(olds) != len(news) or any(None not in p and p[0] != p[1] for p in zip(olds, news))


def _type_of(graph: Graph, name: str) -> Type:
    return graph.types.get(name) or Type()


def _by_types(difference: Difference) -> Iterator[tuple[str, str, str]]:
    """Yield what, name and reason for each input or output whose new type can fail a caller."""
    diff = difference.graph
    before, after = diff.before, diff.after
    inputs = {
        name: (_type_of(before, name), _type_of(after, diff.values[name]))
        for name in before.inputs
        if name in diff.values
    }
    tensors = [(_innermost(old), _innermost(new)) for old, new in inputs.values()]
    symbols, own = _symbols(tensors), _symbols((old, old) for old, _ in tensors)
    outputs = {
        before.outputs[a]: (_type_of(before, before.outputs[a]), _type_of(after, after.outputs[b]))
        for a, b in diff.outputs.items()
    }
    for what, ports in (("input", inputs), ("output", outputs)):
        for name, (old, new) in ports.items():
            change = f"{type_text(old)} → {type_text(new)}"
            shapes = _innermost(old), _innermost(new)
            if _is_retyped(old, new):
                yield what, name, f"retyped: {change}"
            elif what == "input" and _takes_fewer(*shapes, symbols):
                yield what, name, f"takes fewer shapes: {change}"
            elif what == "output" and _gives_other(*shapes, symbols, own):
                yield what, name, f"has another shape: {change}"


def _by_edit(edit: Edit, difference: Difference) -> tuple[str, str, str] | None:
    """Return what, name and reason if an edit to the model can fail a caller."""
    before, after = difference.before, difference.after
    match edit.kind:
        case "renamed port":
            return edit.port, edit.old, f"renamed to {edit.new}"
        case "removed port" if edit.port == "output" or edit.name not in after.graph.defaults:
            return edit.port, edit.name, "removed"
        case "added port" if edit.port == "input":
            return edit.port, edit.name, "new, and required"
        case "moved port":
            return edit.port, edit.name, f"moved from place {edit.old + 1} to {edit.new + 1}"
        case "removed default" if edit.name not in after.graph.inputs and before.ir_version > 3:
            return "input", edit.name, "removed; it had a default"  # no runtime took one before 4
        case "opset" if (edit.new or 0) > (edit.old or 0):
            used = {n.domain for _, n, _ in after.graph.walk() if not n.function}
            is_local = any(f.name.startswith(f"{edit.name}.") for f in after.functions)
            reason = f"raised: {edit.old} → {edit.new}" if edit.old else "a new domain"
            if edit.name in used or not is_local:
                return "opset", edit.name or "ai.onnx", reason
        case "ir version":
            return "model", "IR version", f"raised: {edit.old} → {edit.new}"
    return None


def breaking_changes(difference: Difference) -> list[dict[str, str]]:
    """List the changes that can fail a caller of the first model.

    Each has `what`, `name` (in the first model, if it has it) and `reason`.
    """
    by_edits = filter(None, (_by_edit(edit, difference) for edit in difference.model_edits()))
    found = sorted([*by_edits, *_by_types(difference)], key=lambda each: _ORDER.index(each[0]))
    return [dict(zip(("what", "name", "reason"), each)) for each in found]
