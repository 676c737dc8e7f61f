"""The plain steps that each fused operator stands for."""

from sphinx_onnx.layers import sequences
from sphinx_onnx.layers.lowering import Fusion, Lowering
from sphinx_onnx.layers.net import NOTHING, Value
from sphinx_onnx.model.graph import Attribute, Node
from sphinx_onnx.operators.qonnx import as_average_pool


def _conv(net: Lowering, node: Node) -> None:
    *operands, summed = net.operands(node, 4)
    result = net.plus(net.step("Conv", *operands, node=node), summed)
    settings = node.attribute("activation_params")
    net.gives(node, 0, net.activated(result, node.attribute("activation"), settings))


def _product(op: str, activation: str = "") -> Fusion:
    def lower(net: Lowering, node: Node) -> None:
        *operands, summed = net.operands(node, 3)
        if summed.is_data and node.attribute("beta", 1) == 1:  # it is no bias
            result = net.plus(net.step(op, *operands, node=node), summed)
        else:
            result = net.step(op, *operands, summed, node=node)
        settings = node.attribute("activation_alpha"), node.attribute("activation_beta")
        net.gives(
            node, 0, net.activated(result, activation or node.attribute("activation"), settings)
        )

    return lower


def _biased(activation: str) -> Fusion:
    def lower(net: Lowering, node: Node) -> None:
        net.gives(node, 0, net.activated(net.plus(*net.operands(node, 3)), activation))

    return lower


def _split_gelu(net: Lowering, node: Node) -> None:
    operands = net.operands(node, 2)
    whole = net.plus(*operands)
    whole.type = operands[0].type
    halves = [Value("", net.graph.types.get(node.outputs[0])) for _ in range(2)]
    net.step("Split", whole, into=halves)
    net.gives(node, 0, net.step("Mul", halves[0], net.activated(halves[1], "Gelu")))


def _gated(activation: str) -> Fusion:
    def lower(net: Lowering, node: Node) -> None:
        gate, other = net.operands(node, 2)
        gate = net.activated(gate, activation, (node.attribute("alpha", 1.0),))
        net.gives(node, 0, net.step("Mul", gate, other))

    return lower


def _skip_norm(norm: str) -> Fusion:
    def lower(net: Lowering, node: Node) -> None:
        first, skip, *weights = net.operands(node, 4 if norm == "LayerNormalization" else 3)
        total = net.plus(first, skip)  # as a step, its bias would tie it to the product before
        net.gives(node, 3, total)
        net.gives(node, 0, net.norm(norm, node, total, *weights))

    return lower


def _group_norm(net: Lowering, node: Node) -> None:
    total, scale, shift, skip, bias = net.operands(node, 5)
    if (total := net.plus(total, bias, skip)) and skip is not NOTHING:
        net.gives(node, 1, total)
    result = net.step("GroupNormalization", total, scale, shift, node=node)
    net.gives(node, 0, net.activated(result, "Swish" if node.attribute("activation") else ""))


def _embed(net: Lowering, node: Node) -> None:
    words, segments, *tables, scale, shift, mask, places = net.operands(node, 9)
    places = places if places.is_data and node.op == "EmbedLayerNormalization" else NOTHING
    pairs = zip(tables, (words, places, segments))
    total = net.plus(*(net.step("Gather", *pair) if pair[0].name else NOTHING for pair in pairs))
    net.gives(node, 2, total)
    net.gives(node, 0, net.norm("LayerNormalization", node, total, scale, shift))
    if mask.is_data:
        net.gives(node, 1, net.step("ReduceSum", mask))


def _normed_products(net: Lowering, node: Node) -> None:
    operands = net.operands(node, 12)
    total = source = net.plus(*operands[:2])
    total.type = operands[0].type
    if operands[2] is not NOTHING:
        source = net.norm("RMSNormalization", node, total, operands[2])
        source.type = total.type
    widths = ("N", "N") if node.op == "MatMulNBitsMlp" else ("Nq", "Nkv", "Nkv")
    results = []
    for position, width in enumerate(widths):
        settings = (*node.attributes, Attribute("N", node.attribute(width)))
        product = Node("MatMulNBits", (), (), node.domain, attributes=settings)
        results.append(net.step("MatMul", source, operands[3 + 3 * position], node=product))
    if len(results) == 2:
        gate = net.activated(
            results[0], {"silu": "Swish", "gelu": "Gelu"}.get(node.attribute("activation"), "?")
        )
        results = [net.step("Mul", gate, results[1])]
    for position, result in enumerate(results):
        net.gives(node, position, result)
    if operands[1] is not NOTHING:
        net.gives(node, len(results), total)


def _reorder(net: Lowering, node: Node) -> None:
    order = (0, 3, 1, 2) if node.op == "ReorderInput" else (0, 2, 3, 1)
    plain = Node("Transpose", (), (), attributes=(Attribute("perm", order),), opset=23)
    net.gives(node, 0, net.step("Transpose", *net.operands(node, 1), node=plain))


def _quantised_pool(net: Lowering, node: Node) -> None:
    net.gives(node, 0, net.step("AveragePool", *net.operands(node, 1), node=as_average_pool(node)))


def _einsum(net: Lowering, node: Node) -> None:
    """An equation that only reorders the axes of one operand is a transpose."""
    given, _, wanted = str(node.attribute("equation", "")).replace(" ", "").partition("->")
    if given.isalpha() and sorted(given) == sorted(set(given)) == sorted(wanted):
        order = Attribute("perm", tuple(map(given.index, wanted)))
        plain = Node("Transpose", (), (), attributes=(order,), opset=23)
    else:
        plain = node
    operands = net.operands(node, len(node.inputs))
    net.gives(node, 0, net.step(plain.op, *operands, node=plain))


FUSIONS: dict[str, Fusion] = {
    **dict.fromkeys(("Conv", "FusedConv", "NhwcFusedConv"), _conv),
    **dict.fromkeys(("Gemm", "FusedGemm"), _product("Gemm")),
    **dict.fromkeys(("ReorderInput", "ReorderOutput"), _reorder),
    "Einsum": _einsum,
    "SplitToSequence": sequences.split_to_sequence,
    "SequenceAt": sequences.sequence_at,
    "FusedMatMulActivation": _product("MatMul"),
    "GemmFastGelu": _product("MatMul", "FastGelu"),
    "QuantAvgPool2d": _quantised_pool,
    "BiasGelu": _biased("Gelu"),
    "FastGelu": _biased("FastGelu"),
    "BiasAdd": _biased(""),
    "BiasSplitGelu": _split_gelu,
    "SwiGLU": _gated("Swish"),
    "GeGLU": _gated("Gelu"),
    "SkipLayerNormalization": _skip_norm("LayerNormalization"),
    "SkipSimplifiedLayerNormalization": _skip_norm("RMSNormalization"),
    **dict.fromkeys(("GroupNorm", "SkipGroupNorm"), _group_norm),
    **dict.fromkeys(("EmbedLayerNormalization", "QEmbedLayerNormalization"), _embed),
    **dict.fromkeys(("MatMulNBitsMlp", "MatMulNBitsQkv"), _normed_products),
}
