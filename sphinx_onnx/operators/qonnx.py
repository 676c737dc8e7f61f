"""QONNX and FINN, which Brevitas and hls4ml use too.

Their tensors stay floats. A quantiser, or an annotation, says which few values those take.
"""

import re
from collections.abc import Callable

from sphinx_onnx.model.graph import Attribute, Node
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators import windows
from sphinx_onnx.operators.call import Call, Fact, require
from sphinx_onnx.operators.entry import Entries, Operator, Result, each
from sphinx_onnx.operators.products import MATMUL
from sphinx_onnx.operators.runtime import channels_last, form_of

SIGN = "int1"  # -1 or 1
_NAMED = {"BIPOLAR": SIGN, "BINARY": "uint1", "TERNARY": "ternary"}
_SPELT = (
    (r"(?:SCALED)?INT<?(\d{1,3})>?", r"int\1"),
    (r"UINT(\d{1,3})", r"uint\1"),
    (r"FIXED<(\d{1,3}), *-?\d+>", r"\1-bit fixed point"),
    (r"FLOAT(16|32)", r"float\1"),
)


def precision_named(name: object) -> str:
    """Spell one of QONNX's data types as we do element types. One we do not know has no name."""
    text = str(name).strip()
    if found := re.fullmatch(r"FLOAT<(\d\d?), *(\d\d?)(, *-?\d+)?>", text):
        return _float_name(int(found[1]), int(found[2]))
    spelt = (found.expand(ours) for form, ours in _SPELT if (found := re.fullmatch(form, text)))
    return next(spelt, _NAMED.get(text, ""))


def _float_name(exponent: int, mantissa: int) -> str:
    return f"float{1 + exponent + mantissa}e{exponent}m{mantissa}"


def _bits(call: Call, slot: int) -> int:
    found = set(call.numbers(slot))
    require(len(found) == 1)
    bits = found.pop()
    if not isinstance(bits, int | float) or bits not in range(1000):
        raise Unknown
    return int(bits)


def _integer(call: Call, bits: int) -> str:
    return f"int{bits}" if call.whole("signed", 1) else f"uint{bits}"


def _truncated(call: Call) -> str:
    """The first version does not say whether the result has a sign."""
    return _integer(call, _bits(call, 5)) if call.has(5) else f"{_bits(call, 4)}-bit"


def _quantiser(precision: Callable[[Call], str]) -> Operator:
    return Operator("quantization", weights=(0,), plain="Quant", precision=precision)


def as_average_pool(node: Node) -> Node:
    """Return the standard's node for a QuantAvgPool2d, which has one number for both sides."""
    attributes = (
        Attribute("kernel_shape", (node.attribute("kernel"),) * 2),
        Attribute("strides", (node.attribute("stride"),) * 2),
        Attribute("channels_last", int(node.attribute("data_layout") == "NHWC")),
    )
    return Node("AveragePool", node.inputs, node.outputs, attributes=attributes, opset=23)


def _average_pool(call: Call) -> Result | list[Result]:
    plain = Call(as_average_pool(call.node), call.facts, call.known)
    return channels_last(form_of("AveragePool")).shape(plain)


def _patches(call: Call) -> Result:
    """Im2Col gives each place of a window all that the window covers, as its channels."""
    kernel = call.wholes("kernel_size")
    require(len(kernel) == 2)
    names = {"kernel_size": "kernel_shape", "stride": "strides", "pad_amount": "pads"}
    attributes = tuple(Attribute(names.get(a.name, a.name), a.value) for a in call.node.attributes)
    batch, height, width, channels = call.shape(0, 4)
    window = Call(Node("MaxPool", (), (), attributes=attributes), [Fact()], call.known)
    return batch, *windows.slid(window, (height, width), kernel), channels * kernel[0] * kernel[1]


_WINDOW = {"auto_pad": "NOTSET"}
_GENERAL: Entries = {
    **each(
        "Quant IntQuant",
        _quantiser(lambda call: _integer(call, _bits(call, 3))).taking(
            "X scale zeropt bitwidth", rounding_mode="ROUND"
        ),
    ),
    "BipolarQuant": _quantiser(lambda call: SIGN).taking("X scale"),
    "FloatQuant": _quantiser(lambda call: _float_name(_bits(call, 2), _bits(call, 3))).taking(
        "X scale exponent_bitwidth mantissa_bitwidth exponent_bias max_val", rounding_mode="ROUND"
    ),
    "Trunc": _quantiser(_truncated).taking("X scale zeropt in_bitwidth", rounding_mode="FLOOR"),
    "MultiThreshold": Operator(
        "activation", precision=lambda call: precision_named(call.text("out_dtype", ""))
    ).taking("X thresholds", out_scale=1, out_bias=0),
    "XnorPopcountMatMul": MATMUL.taking("A B"),
    "Im2Col": Operator("other", _patches).taking("X", pad_value=0, depthwise=0, **_WINDOW),
    "MaxPoolNHWC": channels_last(form_of("MaxPool")).taking("X", ceil_mode=0, **_WINDOW),
    "QuantAvgPool2d": Operator(
        "pooling",
        _average_pool,
        plain="AveragePool",
        precision=lambda call: _integer(call, call.whole("obits", least=1)),
    ).taking("X", data_layout="NCHW"),
    "DebugMarker": form_of("Identity").taking("X"),
}
DOMAINS: dict[str, Entries] = {
    **dict.fromkeys(("qonnx.custom_op.general", "finn.custom_op.general"), _GENERAL),
    "onnx.brevitas": _GENERAL,
    windows.CHANNELS_LAST_DOMAIN: {
        "Conv": channels_last(windows.CONV.but(has_turned_weights=True)).taking(
            "X W B", group=1, **_WINDOW
        ),
        "MaxPool": _GENERAL["MaxPoolNHWC"],
        "BatchNormalization": form_of("BatchNormalization").taking(
            "X scale B input_mean input_var", epsilon=1e-5, momentum=0.9
        ),
    },
}
