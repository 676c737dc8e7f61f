"""How numbers, types, tensors and attributes read, in text plots and figures alike."""

import contextlib
import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Attribute, Model, Node, Tensor, Type
from sphinx_onnx.model.sizes import Extent
from sphinx_onnx.operators.table import operator_of
from sphinx_onnx.wording import formulas
from sphinx_onnx.wording.phrases import Number, Phrase, joined, phrase

NAME_WIDTH = 120
SMALL_TENSOR = 8  # elements that are shown by value
_TREE_LISTS = ("nodes_", "class_", "target_", "leaf_", "tree_roots", "membership_values")
_LONGEST_FORMULA = 110
_PACKING = {"float16": "e", "float64": "d"}


def number(value: Any, dtype: str = "float32") -> str:
    """Give the fewest digits that read back as the stored number."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float) or not math.isfinite(value):
        return str(value)
    code = _PACKING.get(dtype, "f")
    for digits in range(1, 18):
        short = float(f"{value:.{digits}g}")
        with contextlib.suppress(OverflowError):
            if struct.unpack(code, struct.pack(code, short))[0] == value:
                break
    return repr(short).removesuffix(".0")


def significant(value: float, digits: int) -> str:
    return repr(float(f"{value:.{min(digits, 17)}g}")).removesuffix(".0")


def amount(count: float, units: Sequence[str] = ("k", "M", "G", "T", "P")) -> str:
    """Round to three digits: 11.9 M."""
    if count < 1000:
        return f"{count:g}"
    rounded = float(f"{count:.3g}")
    power = min(len(units), int(math.log10(rounded) + 1e-9) // 3)
    return f"{rounded / 1000**power:.4g} {units[power - 1]}"


def byte_size(count: int) -> str:
    return f"{count} B" if count < 1000 else amount(count, ("kB", "MB", "GB", "TB"))


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def measurement(value: float, unit: str) -> str:
    """Give three digits, and times and bytes in a unit that suits them."""
    if unit == "B" and 0 <= value < math.inf:
        return byte_size(round(value))
    if unit == "µs" and 999.5 <= value < 1e9:
        return amount(max(value, 1000), ("ms", "s"))
    digits = f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"
    return f"{digits}{'' if unit == '%' else ' '}{unit}".strip()


def closeness(value: float, unit: str) -> str:
    """Give a measurement, with the digits that tell a similarity from 1, or from 100%."""
    whole = {"": 1, "%": 100}.get(unit, math.inf)
    if not 0 < (gap := 1 - abs(value) / whole) < 0.01:
        return measurement(value, unit)
    return f"{value:.{min(9, 2 + int(-math.log10(gap)))}g}{unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else noun + 's'}"


def _plain_tensor(found: Type) -> Phrase:
    dims = ("?" if dim is None else formulas.PLAIN.size(dim) for dim in found.as_stated.shape or ())
    shape = "..." if found.shape is None else joined(", ", dims)
    return phrase(found.dtype or "?", "[", shape, "]")


def type_phrase(found: Type | None, tensor: Callable[[Type], Phrase] = _plain_tensor) -> Phrase:
    """`float32[]` is a scalar and `float32[...]` has an unknown rank."""
    if found is None:
        return phrase("?")
    match found.kind:
        case "sequence" | "optional":
            return phrase(f"{found.kind} of ", type_phrase(found.inner, tensor))
        case "map":
            return phrase(f"map {found.dtype} to ", type_phrase(found.inner, tensor))
        case "opaque":
            return joined(" ", ["opaque", shorten(found.dtype, 40)])
        case "sparse":
            return phrase("sparse ", tensor(found))
    return tensor(found)


@functools.lru_cache(maxsize=4096)
def type_text(found: Type | None) -> str:
    return str(type_phrase(found))


def is_small(tensor: Tensor) -> bool:
    return tensor.values is not None and 0 < len(tensor.values) <= SMALL_TENSOR


def tensor_values(tensor: Tensor, width: int = 40) -> Phrase:
    items = [value_phrase(value, width, tensor.dtype) for value in tensor.values or ()]
    for dim in reversed(tensor.shape):
        rows = (items[i : i + dim] for i in range(0, len(items), max(1, dim)))
        items = [phrase("[", joined(", ", row), "]") for row in rows]
    return items[0] if items else phrase("[]")


def value_phrase(value: Any, width: int, dtype: str = "float32") -> Phrase:
    if isinstance(value, str):
        return phrase(f'"{shorten(value, width)}"')
    if isinstance(value, bytes):
        return phrase(f"<{counted(len(value), 'byte')}>")
    if isinstance(value, Tensor):
        return tensor_values(value, width) if is_small(value) else type_phrase(value.type)
    if isinstance(value, Type) or value is None:
        return type_phrase(value)
    if isinstance(value, tuple) and len(value) <= SMALL_TENSOR and {*map(type, value)} == {int}:
        return _sizes_phrase(value, width, dtype)
    if isinstance(value, Sequence):
        return _list_phrase(value, width, dtype)
    text = number(value, dtype)
    return phrase(Number(text, value) if type(value) in (int, float) and value == value else text)


def _list_phrase(values: Sequence[Any], width: int, dtype: str) -> Phrase:
    items: list[Phrase] = []
    used = 0
    for value in values[:width]:
        items.append(value_phrase(value, width, dtype))
        used += len(str(items[-1])) + 2
        if used > width and len(items) < len(values):
            count = Number(f"{len(values):,}", len(values))
            return phrase("[", joined(", ", items[:-1] or items), ", … ", count, " in all]")
    return phrase("[", joined(", ", items), "]")


_sizes_phrase = functools.lru_cache(maxsize=256)(_list_phrase)  # strides and pads recur


def attribute_phrase(attribute: Attribute, width: int) -> Phrase:
    """A reference to a call's attribute comes with its value, where the call is known."""
    value = phrase(attribute.label) or value_phrase(attribute.value, width)
    if not attribute.ref:
        return value
    reference = f"@{shorten(attribute.ref, width)}"
    return phrase(reference) if attribute.value is None else phrase(value, f" ({reference})")


def attributes_to_show(node: Node, policy: str | tuple[str, ...]) -> list[Attribute]:
    if isinstance(policy, tuple):
        wanted = {name.lower() for name in policy}
        return [a for a in node.attributes if a.name.lower() in wanted]
    if policy == "auto" and operator_of(node).estimator == "trees":
        return [a for a in node.attributes if not (a.is_default or a.name.startswith(_TREE_LISTS))]
    shows = {"all": (True, False), "auto": (False,), "none": ()}[policy]
    return [a for a in node.attributes if a.is_default in shows]


def tree_count(node: Node) -> str:
    roots = node.attribute("tree_roots") or node.attribute("nodes_treeids")
    return counted(len(set(roots)), "tree") if isinstance(roots, Sequence) else ""


def short_name(node: Node) -> str:
    """Name the operator without its domain. An overload tells which body of a function runs."""
    return f"{node.op}:{node.overload}" if node.overload else node.op or "?"


def operator_name(node: Node) -> str:
    if node.function:
        return shorten(node.function, NAME_WIDTH)
    qualified = node.domain not in ("", "ai.onnx.ml")
    return shorten(f"{node.domain}.{node.op}" if qualified else node.op or "?", NAME_WIDTH)


def opsets_text(model: Model) -> str:
    listed = (f"{shorten(domain, 60) or 'ai.onnx'} {version}" for domain, version in model.opsets)
    return ", ".join(listed) or "none"


def is_readable(count: Extent) -> bool:
    return len(str(formulas.COUNT.size(count))) <= _LONGEST_FORMULA


def macs_text(count: Extent) -> str:
    """Give a count or its formula or, where that is too long to read, what it depends on."""
    if is_readable(count):
        return str(formulas.COUNT.size(count))
    symbols = sorted({atom for atom in sizes.atoms_in(count) if not atom.args})
    names = [shorten(atom.name, 40) for atom in symbols[:6]] + (["…"] if symbols[6:] else [])
    option = "dims or inputs" if all(atom.kind == "named" for atom in symbols) else "inputs"
    return f"depends on {', '.join(names)}; give sizes with {option}"
