"""Operators on images and signals: convolutions, pools, resizing and transforms."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Node
from sphinx_onnx.model.knowledge import Mismatch
from sphinx_onnx.model.sizes import Extent, Size
from sphinx_onnx.operators.call import Call, axes_of, axis_of, require, with_size
from sphinx_onnx.operators.entry import Entries, Operator, Result, each, named_type, uncounted
from sphinx_onnx.operators.layout import divided

CHANNELS_LAST_DOMAIN = "qonnx.custom_op.channels_last"
_FINEST_SCALE = 1024
_SAME = ("SAME_UPPER", "SAME_LOWER")


def is_channels_last(node: Node) -> bool:
    by_name = "nhwc" in node.op.lower() or node.domain == CHANNELS_LAST_DOMAIN
    return not node.declared and bool(node.attribute("channels_last", by_name))


def per_axis(call: Call, name: str, count: int, default: int) -> list[int]:
    found = call.wholes(name, ()) or [default] * count
    require(len(found) == count and (default == 0 or min(found, default=1) > 0))
    return found


def slid(call: Call, lengths: Sequence[Extent], kernel: Sequence[Extent]) -> list[Dim]:
    count = len(lengths)
    require(len(kernel) == count)
    strides, dilations = (per_axis(call, name, count, 1) for name in ("strides", "dilations"))
    padding, rounds_up = call.text("auto_pad", "NOTSET"), call.whole("ceil_mode", 0)
    if padding in _SAME:
        if max(dilations, default=1) > 1 and not call.has(1):
            return [None] * count  # onnxruntime's pools differ from the standard here
        return list(map(sizes.ceil_of, lengths, strides))
    pads = [0] * 2 * count if padding == "VALID" else per_axis(call, "pads", 2 * count, 0)
    found: list[Dim] = []
    for axis, (length, stride) in enumerate(zip(lengths, strides)):
        room = length + pads[axis] + pads[count + axis] - (kernel[axis] - 1) * dilations[axis] - 1
        if rounds_up:  # a window may overhang, but not start in the padding at the end
            starts = call.known.min(room + stride - 1, length + pads[axis] - 1)
            found.append(starts // stride + 1)
        elif isinstance(room, int) and room < 0:
            if -room >= stride or call.has(1):
                raise Mismatch
            found.append(1)  # runtimes let a pool overhang a small input
        else:
            found.append(room // stride + 1)
            if isinstance(room, Size):
                call.known.note_size(room)  # the window must fit
    return found


def _conv(call: Call) -> Result:
    filters, depth, *kernel = call.shape(1, least=3)
    if call.fact(0).type.shape is None:
        return (None, filters, *[None] * len(kernel))
    batch, channels, *lengths = call.shape(least=3)
    call.known.equal(channels, depth * call.whole("group", 1))
    return (batch, filters, *slid(call, lengths, kernel))


def _conv_macs(call: Call, result: Sequence[Extent]) -> Extent:
    return sizes.product((*result, *call.shape(1)[1:]))


def _conv_transpose(call: Call) -> Result:
    (batch, _, *lengths), (_, depth, *kernel) = call.shape(least=3), call.shape(1, least=3)
    count, head = len(lengths), (batch, depth * call.whole("group", 1))
    require(len(kernel) == count)
    if stated := call.wholes("output_shape", ()):
        return (*head, *stated[-count:])
    strides, dilations = (per_axis(call, name, count, 1) for name in ("strides", "dilations"))
    extra, pads = per_axis(call, "output_padding", count, 0), per_axis(call, "pads", 2 * count, 0)
    found: list[Dim] = []
    for axis, (length, stride) in enumerate(zip(lengths, strides)):
        full = stride * (length - 1) + extra[axis] + (kernel[axis] - 1) * dilations[axis] + 1
        if call.text("auto_pad", "") in _SAME:
            found.append(length * stride if call.known.at_least(full, length * stride) else None)
        else:
            found.append(full - pads[axis] - pads[count + axis])
    return (*head, *found)


def _deformed(call: Call) -> Result:
    return (call.shape(least=3)[0], call.shape(1, least=3)[0], *call.shape(2)[2:])


def causal_reach(call: Call) -> Extent:
    """Return how many earlier positions a causal convolution keeps."""
    return (call.shape(1, 3)[-1] - 1) * call.whole("dilation", 1)


def _causal_conv(call: Call) -> list[Result]:
    return [call.shape(0, 3), (*call.shape()[:2], causal_reach(call))]


def _pool(call: Call) -> list[Result]:
    batch, channels, *lengths = call.shape(least=3)
    return [(batch, channels, *slid(call, lengths, call.wholes("kernel_shape")))] * 2


def _global_pool(call: Call) -> Result:
    shape = call.shape(least=2)
    return (*shape[:2], *[1] * (len(shape) - 2))


def _unpool(call: Call) -> Result:
    if call.has(2):
        return tuple(call.sizes("output_shape", 2))
    batch, channels, *lengths = call.shape(least=3)
    count = len(lengths)
    kernel, strides = (per_axis(call, name, count, 1) for name in ("kernel_shape", "strides"))
    pads = per_axis(call, "pads", 2 * count, 0)
    grown = (
        (length - 1) * strides[axis] + kernel[axis] - pads[axis] - pads[count + axis]
        for axis, length in enumerate(lengths)
    )
    return (batch, channels, *grown)


def _scaled(length: Extent, scale: Any) -> Dim:
    if not isinstance(scale, int | float) or not 0 < scale < 2**31:
        return None
    if not isinstance(length, Size):
        return int(np.float32(length) * np.float32(scale))  # as runtimes round it
    if scale == int(scale):
        return length * int(scale)
    ratio = Fraction(scale)
    return sizes.floor_of(length * ratio) if ratio.denominator <= _FINEST_SCALE else None


def resize_scales(call: Call) -> list[Any]:
    """Return the scales of a Resize or an Upsample; none if it is given sizes."""
    if "height_scale" in (a.name for a in call.node.attributes):
        return [1, 1, call.node.attribute("height_scale"), call.node.attribute("width_scale")]
    if call.count("scales"):
        return list(call.node.attribute("scales"))
    slot = 1 if call.node.acts_as == "Upsample" or call.node.opset < 11 else 2
    return call.numbers(slot) if call.has(slot) and not call.has(3) else []


def _resize(call: Call) -> Result:
    before = call.shape()
    axes = axes_of(call.wholes("axes", range(len(before))), len(before))
    lengths = [before[axis] for axis in axes]
    found: list[Dim] = [None] * len(axes)
    if call.has(3):
        found = _fitted(call, lengths, call.sizes("sizes", 3))
    elif call.text("coordinate_transformation_mode", "") != "tf_crop_and_resize":
        scales = resize_scales(call)
        require(len(scales) == len(axes))
        found = list(map(_scaled, lengths, scales))
    require(len(found) == len(axes))
    changed = dict(zip(axes, found))
    return tuple(changed.get(axis, size) for axis, size in enumerate(before))


def _fitted(call: Call, lengths: Sequence[Extent], wanted: list[Dim]) -> list[Dim]:
    policy = call.text("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return wanted
    pairs = [(a, b) for a, b in zip(lengths, wanted) if isinstance(a, int) and isinstance(b, int)]
    if len(pairs) < max(1, len(wanted)) or 0 in lengths:
        return [None] * len(wanted)
    scale = (min if policy == "not_larger" else max)(b / a for a, b in pairs)
    return [math.floor(scale * length + 0.5) for length, _ in pairs]


def _grid_sample(call: Call) -> Result:
    return (*call.shape(least=2)[:2], *call.shape(1)[1:-1])


def _affine_grid(call: Call) -> Result:
    size = call.sizes("size", 1)
    return (*size[:1], *size[2:], len(size) - 2)


def _regions(call: Call, sides: Sequence[int]) -> Result:
    return (call.shape(1, 2)[0], call.shape(0, 4)[1], *sides)


def _columns_to_image(call: Call) -> Result:
    batch, packed, _ = call.shape(0, 3)
    channels = divided([packed], call.some(call.sizes("block_shape", 2)))
    return (batch, channels, *call.sizes("image_shape", 1))


def _dft(call: Call) -> Result:
    shape = call.shape(least=2)
    default = call.whole("axis", 1) if call.node.opset < 20 else -2
    axis = call.scalar(2) if call.has(2) else default
    is_real = call.whole("inverse", 0) and call.whole("onesided", 0)
    if not isinstance(axis, int):
        return (*[None] * (len(shape) - 1), 1 if is_real else 2)
    axis = axis_of(axis, len(shape))
    implied = 2 * (shape[axis] - 1) if is_real else shape[axis]
    length = call.scalar(1) if call.has(1) else implied
    if length is not None and call.whole("onesided", 0) and not is_real:
        length = length // 2 + 1
    return (*with_size(shape, axis, length)[:-1], 1 if is_real else 2)


def _stft(call: Call) -> Result:
    (batch, length, *_), step = call.shape(least=2), call.scalar(1)
    window = call.scalar(3) if call.has(3) else call.shape(2, 1)[0]
    if window is None:
        return batch, None, None, 2
    frames = (length - window) // step + 1 if step else None
    return batch, frames, window // 2 + 1 if call.whole("onesided", 1) else window, 2


def _mel(call: Call) -> Result:
    length = call.scalar(1)
    return None if length is None else length // 2 + 1, call.scalar(0)


_MADE = (named_type("output_datatype", "float32"),)
CONV = Operator("linear", _conv, macs=_conv_macs, plain="Conv")

ENTRIES: Entries = {
    "Conv": CONV,
    "ConvInteger": CONV.at(0, 1).but(dtypes=("int32",)),
    "QLinearConv": CONV.at(0, 3, 8).but(dtypes=(7,)),
    "ConvTranspose": Operator(
        "linear",
        _conv_transpose,
        macs=lambda call, _: sizes.product((*call.shape(), *call.shape(1)[1:])),
    ),
    "DeformConv": Operator("linear", _deformed, macs=_conv_macs, weights=(0, 1, 3)),
    "CausalConvWithState": Operator("linear", _causal_conv, macs=_conv_macs, weights=(0, 1, 2)),
    **each("MaxPool AveragePool LpPool", Operator("pooling", _pool, (0, "int64"))),
    **each("GlobalMaxPool GlobalAveragePool GlobalLpPool", Operator("pooling", _global_pool)),
    "MaxUnpool": Operator("pooling", _unpool),
    **each("Resize Upsample", Operator("pooling", _resize, weights=(0,))),
    "GridSample": Operator("pooling", _grid_sample, weights=(0,)),
    "AffineGrid": Operator("other", _affine_grid),
    "RoiAlign": Operator(
        "pooling",
        lambda call: _regions(
            call, [call.whole(f"output_{side}", 1) for side in ("height", "width")]
        ),
        weights=(0,),
    ),
    "MaxRoiPool": Operator(
        "pooling", lambda call: _regions(call, call.wholes("pooled_shape")), weights=(0,)
    ),
    "Col2Im": Operator("layout", _columns_to_image),
    "ImageDecoder": Operator(
        "other",
        lambda call: (None, None, 1 if call.text("pixel_format", "") == "Grayscale" else 3),
        ("uint8",),
    ),
    "DFT": Operator("other", _dft, macs=uncounted),
    "STFT": Operator("other", _stft, macs=uncounted, weights=(0,)),
    "MelWeightMatrix": Operator("other", _mel, _MADE),
    **each(
        "HannWindow HammingWindow BlackmanWindow",
        Operator("other", lambda call: (call.scalar(0),), _MADE),
    ),
}
