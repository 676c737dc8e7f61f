"""One edit, to a node or to a model, in words."""

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.forests import TreeCounts
from sphinx_onnx.model.graph import Attribute, Tensor
from sphinx_onnx.selection.parameters import could_be_weight
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Phrase, joined, phrase, whole

_MOST_SHOWN = 6  # values of a weight


def _state(value: object) -> Phrase:
    """Put the old or the new value of an edit in words. A weight is given by its type."""
    if isinstance(value, str):
        return phrase(value)
    if isinstance(value, Attribute):
        return spelling.attribute_phrase(value, 30)
    if isinstance(value, Tensor) and could_be_weight(value) and value.size > 1:
        return spelling.type_phrase(value.type)
    return phrase("none") if value is None else spelling.value_phrase(value, 30)


def replacement(edit: Edit, verb: str) -> str:
    """Word an edit of the operator as "old `verb` new"."""
    old, new = (spelling.operator_name(node) for node in (edit.old, edit.new))
    return f"{old} {verb} {new}" if old != new else "another overload"


def _trees_text(counts: TreeCounts) -> str:
    compared, differing = spelling.counted(counts.compared, "tree"), sum(counts[1:])
    if not differing:
        return f"{compared} the same"
    where = "" if not counts.in_leaves else f", {counts.in_leaves:,} only in leaves"
    return f"{differing:,} of {compared} differ{where}"


def edit_phrase(edit: Edit) -> Phrase:
    """Put an edit to a node in words.

    It names no node or value, so that the same edit in another layer reads the same.
    """
    name = shorten(f"input {edit.name}" if edit.name.isdigit() else edit.name, 30)
    match edit.kind:
        case "op":
            return phrase(replacement(edit, "→"))
        case "wiring" if edit.old == edit.new:
            return phrase(f"{name}: other source")
        case "outputs" | "forest":
            return phrase(f"{name or 'outputs'}: ", whole(edit.old), " → ", whole(edit.new))
        case "features":
            sides = ("no longer tested", edit.old), ("now tested", edit.new)
            listed = (f"{verb}: {', '.join(f'x{k}' for k in own)}" for verb, own in sides if own)
            return joined("; ", listed)
        case "trees":
            return phrase(_trees_text(edit.new))
        case "subgraph":
            return phrase(f"{name}: other inputs or outputs" if name else "other subgraphs")
    tensors = [each for each in (edit.old, edit.new) if isinstance(each, Tensor)]
    if len({t.precision for t in tensors}) > 1 and tensors[0].shape == tensors[1].shape:
        widths = " → ".join(t.precision or t.dtype for t in tensors)
        are_others = len({t.digest for t in tensors} - {""}) > 1
        return phrase(f"{name}: {widths}", ", with other values" * are_others)
    old, new = _state(edit.old), _state(edit.new)
    if edit.is_of_tensors and edit.old.dtype != edit.new.dtype:
        is_same_shape = edit.old.shape == edit.new.shape
        has_other_values = edit.is_of_floats and is_same_shape and not edit.is_retyping
        if not (has_other_values and edit.new.size == 1):
            old, new = (spelling.type_phrase(tensor.type) for tensor in (edit.old, edit.new))
            new = phrase(new, ", with other values" * has_other_values)
    if old == new or (edit.is_retraining and edit.new.size > _MOST_SHOWN):
        return phrase(f"{name}: other values")
    # As plain text, lists that differ between nodes do not merge into a list of ranges.
    is_listed = any(len(side.pieces) > 1 for side in (old, new))
    return phrase(f"{name}: ", f"{old} → {new}" if is_listed else phrase(old, " → ", new))


def model_edit_text(edit: Edit) -> str:
    """Put in words an edit outside the nodes, such as to an input or an opset."""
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
            change = f"{edit.old} → {edit.new}" if edit.old != edit.new else "other values"
            return f"unused initializers: {change}"
    old, new = map(spelling.type_text, (edit.old, edit.new))
    return f"{edit.port} {name}: {old} → {new}"
