"""What kind of work each operator does."""

import functools

from sphinx_onnx.model.graph import Node

_CATEGORIES = {
    "linear": """Conv ConvTranspose ConvInteger QLinearConv DeformConv FusedConv NhwcConv MatMul
        MatMulInteger QLinearMatMul MatMulNBits MatMulIntegerToFloat DynamicQuantizeMatMul
        FusedMatMul Gemm QGemm FusedGemm Einsum Attention MultiHeadAttention GroupQueryAttention
        QAttention LSTM GRU RNN DynamicQuantizeLSTM LinearClassifier LinearRegressor SVMClassifier
        SVMRegressor TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor""",
    "activation": """Relu LeakyRelu PRelu Elu Selu Celu Gelu FastGelu BiasGelu QuickGelu Sigmoid
        HardSigmoid HardSwish Swish Mish Tanh Softmax LogSoftmax Hardmax Softplus Softsign Erf
        ThresholdedRelu Clip Shrink""",
    "normalization": "LRN Scaler Normalizer Dropout",
    "pooling": "ArgMax ArgMin TopK CumSum RoiAlign Resize Upsample MaxUnpool GridSample",
    "layout": """Reshape Flatten Squeeze Unsqueeze Transpose Concat Split Slice Pad Tile Expand
        Identity Cast CastLike DepthToSpace SpaceToDepth Compress Shape Size Range Constant
        ConstantOfShape OneHot Trilu ZipMap ArrayFeatureExtractor FeatureVectorizer""",
    "arithmetic": """Add Sub Mul Div Pow Mod Neg Abs Sqrt Reciprocal Exp Log Sum Mean Max Min Floor
        Ceil Round Sign Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Where Equal Less
        Greater LessOrEqual GreaterOrEqual And Or Xor Not IsNaN IsInf BitShift""",
    "control": "If Loop Scan SequenceMap",
}
_BY_NAME = {op: category for category, ops in _CATEGORIES.items() for op in ops.split()}
_BY_PART = {
    "Normalization": "normalization",
    "Norm": "normalization",
    "Pool": "pooling",
    "Reduce": "pooling",
    "uantize": "quantization",
    "Gather": "layout",
    "Scatter": "layout",
    "Sequence": "layout",
    "Optional": "layout",
    "Bitwise": "arithmetic",
}
_COMMUTATIVE = frozenset(
    {"Add", "Mul", "Sum", "Mean", "Max", "Min", "And", "Or", "Xor", "Equal"}
    | {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)


@functools.cache
def _category_of_op(op: str) -> str:
    listed = _BY_NAME.get(op) or _BY_NAME.get(op.removeprefix("QLinear"))
    return listed or next((c for part, c in _BY_PART.items() if part in op), "other")


def category(node: Node) -> str:
    return "control" if node.inner else _category_of_op(node.op)


def is_heavy(node: Node) -> bool:
    """Tell the operators that a block is built around from those that follow them."""
    return category(node) in ("linear", "control")


def order_matters(node: Node) -> bool:
    return bool(node.domain) or node.op not in _COMMUTATIVE


def is_constant(node: Node) -> bool:
    return node.op == "Constant" and not node.domain


def is_random(node: Node) -> bool:
    return node.op.startswith("Random") or node.op in ("Bernoulli", "Multinomial")


def runs_reversed(node: Node) -> str:
    """Say which way a Scan or a recurrent operator reads its sequence, unless forward."""
    if node.op in ("LSTM", "GRU", "RNN"):
        return "reversed" if node.attribute("direction") == "reverse" else ""
    if node.op != "Scan":
        return ""
    words = []
    for name in ("directions", "scan_input_directions", "scan_output_directions"):
        flags = node.attribute(name, ())
        if isinstance(flags, tuple) and any(flags):
            side = "output" if "output" in name else "input"
            which = ", ".join(str(position) for position, flag in enumerate(flags) if flag)
            words.append(f"{side} reversed" if len(flags) == 1 else f"{side} {which} reversed")
    return ", ".join(words)
