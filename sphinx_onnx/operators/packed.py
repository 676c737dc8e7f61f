"""ONNX Runtime's products, lookups and mixtures of experts, whose weights may be packed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from sphinx_onnx.model import sizes
from sphinx_onnx.model.sizes import Extent
from sphinx_onnx.operators import indexing
from sphinx_onnx.operators.call import Call, require
from sphinx_onnx.operators.entry import Count, Entries, Operator, Result, named_type

_BYTE = 8


def _rows(call: Call) -> Extent:
    return sizes.product(call.shape(least=1)[:-1])


def _is_omitted(call: Call, slot: int) -> bool:
    """An empty weight stands for a product that is left out."""
    return 0 in (call.fact(slot).type.shape or ())


def _stated(name: str) -> Count:
    return lambda call: call.whole(name, least=0)


def _matrix(slot: int, columns: str = "N") -> Count:
    def count(call: Call) -> Extent:
        return 0 if _is_omitted(call, slot) else _stated("K")(call) * _stated(columns)(call)

    return count


def _product(width: Count, matrices: dict[int, Count], **more: Any) -> Operator:
    """Each row of the first input meets each weight of `matrices` once."""
    return Operator(
        "linear",
        lambda call: (*call.shape(least=1)[:-1], width(call)),
        macs=lambda call, _: _rows(call) * sum(count(call) for count in matrices.values()),
        unpacked=matrices,
        **more,
    )


def _by_rows(per_element: int) -> Operator:
    """The weight has a row for each column of the result."""
    return _product(
        lambda call: call.shape(1, 2)[0],
        {1: lambda call: per_element * sizes.product(call.shape(1, 2))},
        plain="MatMul",
    )


def _stated_sides(call: Call) -> list[int]:
    sides = call.fixed("B_shape", 2)
    require(len(sides) == 2 and min(sides) >= 0)
    return sides


def _adapter(side: str, *needed: int) -> Count:
    def count(call: Call) -> Extent:
        is_omitted = any(_is_omitted(call, slot) for slot in needed)
        return 0 if is_omitted else call.shape(4, 2)[0] * _stated(side)(call)

    return count


def _normed_products(columns: dict[int, str], inputs: str, epsilon: float) -> Operator:
    """A sum, a norm and packed products in one node. The gated form has a single result."""
    names = list(columns.values())

    def shapes(call: Call) -> list[Result]:
        widths = names if len(set(names)) > 1 else names[:1]
        return [*((*call.shape(least=1)[:-1], call.whole(name)) for name in widths), call.shape()]

    entry = _product(_stated(names[0]), {slot: _matrix(slot, n) for slot, n in columns.items()})
    weights = (0, 1, 2, *columns, *(slot + 2 for slot in columns))
    return entry.but(shape=shapes, weights=weights).taking(
        inputs, accuracy_level=0, bits=4, epsilon=epsilon
    )


def _codes(call: Call, slot: int, elements: Extent, bits: str) -> Extent:
    """Return how many codes so many elements of an input hold. Only bytes hold several."""
    if call.fact(slot).type.dtype != "uint8":
        return elements
    return elements * _BYTE // call.whole(bits, 4, least=1)


def _block_gather(call: Call) -> Result:
    shape: Any = indexing.gathered(call, call.whole("gather_axis", 0))
    require(shape)
    return (*shape[:-1], _codes(call, 0, shape[-1], "bits"))


def _stack(slots: Sequence[int], slot: int, call: Call) -> Extent:
    own = f"fc{slots.index(slot) + 1}_expert_weight_bits"
    bits = own if call.node.attribute(own) else "expert_weight_bits"
    return _codes(call, slot, sizes.product(call.shape(slot, 3)), bits)


def _blob_stack(slots: Sequence[int], slot: int, call: Call) -> Extent:
    """A row of blocks does not tell its length, but the first and the last stack do."""
    return sizes.product(call.shape(slots[0], 3)[:2]) * call.shape(slots[-1], 3)[1]


def _mixture(
    stacks: Sequence[int],
    biases: Sequence[int],
    count: Callable[[Sequence[int], int, Call], Extent],
) -> Operator:
    def macs(call: Call, result: Sequence[Extent]) -> Extent:
        experts = call.shape(stacks[0], 3)[0]
        require(experts != 0)
        weights = sum(count(stacks, slot, call) for slot in stacks if call.has(slot))
        return _rows(call) * call.whole("k", 1, least=0) * (weights // experts)

    unpacked = {slot: functools.partial(count, stacks, slot) for slot in stacks}
    return Operator("linear", macs=macs, weights=(0, *stacks, *biases), unpacked=unpacked)


def _experts(stacks: Sequence[int], biases: Sequence[int], inputs: str, **more: Any) -> Operator:
    entry = _mixture(stacks, biases, _stack).but(plain="MoE")
    return entry.taking(
        inputs,
        k=1,
        activation_type="relu",
        activation_alpha=1,
        activation_beta=0,
        normalize_routing_weights=0,
        swiglu_fusion=0,
        use_sparse_mixer=0,
        **more,
    )


ENTRIES: Entries = {
    "MatMulNBits": _product(_stated("N"), {1: _matrix(1)}, plain="MatMul")
    .at(0, 1, 5)
    .taking("A B scales zero_points g_idx bias", bits=4, accuracy_level=0, weight_prepacked=0),
    "MatMulBnb4": _product(
        lambda call: call.whole("N" if call.whole("transB", 1) else "K"),
        {1: _matrix(1)},
        plain="MatMul",
    )
    .at(0, 1)
    .taking("A B absmax", transB=1, training_mode=0),
    "MatMulBlockQuantizedFp4Weight": _by_rows(2)
    .at(0, 1, 5)
    .taking("A B weight_scale weight_scale_2 input_scale bias", block_size=16),
    "MatMulBlockQuantizedFp8Weight": _by_rows(1)
    .at(0, 1, 4)
    .taking("A B b_scale a_scale bias", block_size=128),
    "MatMulPacked": _product(_stated("N"), {1: _matrix(1)}, weights=(0, 1)).taking(
        "A B global_scale", activation_type="none"
    ),
    "MatMulFpQ4": _product(
        lambda call: _stated_sides(call)[1],
        {1: lambda call: sizes.product(_stated_sides(call))},
        weights=(0, 1),
    ).taking("A B B_shape", blk_quant_type=1),
    "MatMulNBitsQLoRA": _product(
        _stated("N"),
        {1: _matrix(1), 3: _adapter("K", 3, 5), 5: _adapter("N", 5)},
        weights=(0, 1, 3, 5),
    ).taking(
        "X W scales lora_A lora_A_scales lora_B lora_B_scales",
        accuracy_level=0,
        bits=4,
        block_size=32,
        lora_bits=8,
        lora_block_size=32,
    ),
    "MatMulNBitsMlp": _normed_products(
        {3: "N", 6: "N"},
        "A skip norm_scale gate_B gate_scales gate_bias up_B up_scales up_bias",
        1e-5,
    ),
    "MatMulNBitsQkv": _normed_products(
        {3: "Nq", 6: "Nkv", 9: "Nkv"},
        "A skip norm_scale q_B q_scales q_bias k_B k_scales k_bias v_B v_scales v_bias",
        1e-6,
    ),
    "MoE": _experts(
        (2, 4, 6),
        (3, 5, 7),
        "input router_probs fc1_experts_weights fc1_experts_bias fc2_experts_weights "
        "fc2_experts_bias fc3_experts_weights fc3_experts_bias",
    ),
    "QMoE": _experts(
        (2, 5, 8),
        (4, 7, 10),
        "input router_probs fc1_experts_weights fc1_scales fc1_experts_bias fc2_experts_weights "
        "fc2_scales fc2_experts_bias fc3_experts_weights fc3_scales fc3_experts_bias "
        "fc1_zero_points fc2_zero_points fc3_zero_points router_weights fc1_global_scale "
        "fc2_global_scale fc1_act_scale fc2_act_scale fc1_act_block_scale fc2_act_block_scale",
        expert_weight_bits=4,
        quant_type="int",
    ),
    "MoEPacked": _mixture((2, 3, 4), (), _blob_stack).taking(
        "input router_probs gate_experts_weights up_experts_weights down_experts_weights "
        "router_weights",
        activation_type="swiglu",
        k=1,
        normalize_routing_weights=1,
    ),
    "GatherBlockQuantized": Operator(
        "layout",
        _block_gather,
        (2,),
        weights=(0,),
        unpacked={0: lambda call: _codes(call, 0, sizes.product(call.shape()), "bits")},
        plain="Gather",
    ).taking(
        "data indices scales zero_points", bits=4, block_size=128, quantize_axis=1, gather_axis=0
    ),
    "GatherPacked": Operator(
        "embedding",
        lambda call: (*call.shape(1), call.whole("K")),
        (named_type("output_dtype", "bfloat16"),),
        weights=(0,),
        unpacked={0: lambda call: call.shape(0, 2)[0] * _stated("K")(call)},
    ).taking("data indices", output_dtype=16),
}
