"""Modulation: a scale and a shift that are computed from another input."""

import functools
import operator
from typing import NamedTuple

from sphinx_onnx.layers.cuts import are_other_pieces
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.walks import CUTTING, REARRANGING, SCALING, before, serving, upstream
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.wording.phrases import Phrase, phrase

_SPREADING = REARRANGING | SCALING | {"Expand", "Tile"}
_COMPUTING = ("linear", "conv", "mlp", "embedding")


class _Affine(NamedTuple):
    """A scale or a shift."""

    steps: list[Step]
    piece: Value
    maker: Step  # the layer that computes it


def _term(value: Value) -> _Affine | None:
    piece, steps = upstream(value, _SPREADING)
    whole, more = upstream(piece, _SPREADING | CUTTING | {"Gather"})
    maker = whole.made_by(*_COMPUTING)
    return _Affine([*steps, *more[:1]], piece, maker) if maker and maker.data else None


def _are_a_pair(scale: _Affine, shift: _Affine) -> bool:
    if scale.maker is not shift.maker:
        ours, theirs = (upstream(term.maker.data[0])[0] for term in (scale, shift))
        return ours is theirs
    rows = [term.piece.made_by("Gather") for term in (scale, shift)]
    are_rows = len({step.input(1).scalar for step in rows if step} - {None}) == 2
    return are_rows or are_other_pieces(scale.piece, shift.piece)


def _inputs_behind(net: Net) -> dict[Value, int]:
    """Give each value a bit for each input that it depends on."""
    bits: dict[Value, int] = {}
    inputs = 0
    for step in postorder(net.steps, before):
        for value in step.data:
            if value not in bits:
                bits[value], inputs = 1 << inputs, inputs + 1
        behind = functools.reduce(operator.or_, (bits[value] for value in step.data), 0)
        bits |= dict.fromkeys(step.outputs, behind)
    return bits


def _find(net: Net) -> None:
    bits: dict[Value, int] = {}
    for total in net.each("Add"):
        products = (v.made_by("Mul") for v in total.data if v.only_reader is total)
        for product in (step for step in products if step and len(set(step.data)) == 2):
            offset = total.other(product.output)
            shift = _term(offset) if offset.is_data else None
            for tensor, factor in (product.data, product.data[::-1]) if shift else ():
                scale = _term(factor)
                if not (scale and shift and _are_a_pair(scale, shift) and total in net.steps):
                    continue
                bits = bits or _inputs_behind(net)
                norm = tensor.made_by("norm")
                if tensor.shape != total.output.shape or not (norm or bits[tensor] & ~bits[factor]):
                    continue
                parts = serving(total, filter(None, [product, norm, *scale.steps, *shift.steps]))
                name = norm.layer.type if norm and norm.layer and norm in parts else None
                net.replace(parts, KIND, total.output, {"norm": name or None})


def _title(layer: Layer) -> Phrase:
    norms = [part.layer for part in layer.parts if part.layer and part.has(Trait.NORM)]
    return phrase("Adaptive ", norms[0].kind.title(norms[0])) if norms else phrase("Modulation")


KIND = Kind(
    "modulation",
    _find,
    _title,
    lambda layer: [phrase("scale and shift")],
    "modulation",
    "normalization",
    traits=Trait.WRAPPER,
)
