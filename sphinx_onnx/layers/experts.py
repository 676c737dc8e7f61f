"""A mixture of experts: a router chooses a few networks for each token, and weights their sum."""

import heapq

from sphinx_onnx.layers.axes import sources_of
from sphinx_onnx.layers.linear import features, precision_of
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait
from sphinx_onnx.layers.walks import REARRANGING, after, before, downstream, upstream
from sphinx_onnx.layers.words import number
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.wording.phrases import Phrase, phrase

_ROUTING = REARRANGING | {"activation", "Add", "Mul"}
_PRODUCTS = ("MatMul", "Gemm", "Einsum", "GroupedMatMul", "linear", "mlp")
_SUMS = ("ReduceSum", "Add", "Sum", "ScatterND", "ScatterElements", "Einsum", "MatMul")
_MOST_STEPS = 20_000  # a few hundred experts, each written out


def _last_step(choice: Step, router: Step) -> Step | None:
    """Return where all that follows from the choice comes together, after some product."""
    waiting, seen, has_product = [(choice.last, id(choice), choice)], {choice}, False
    while waiting and len(seen) < _MOST_STEPS:
        step = heapq.heappop(waiting)[2]
        if step.op == "attention":
            break
        # Experts may also run on every token, before their results are weighted.
        makers = (upstream(value, _ROUTING)[0].made_by(*_PRODUCTS) for value in step.data)
        has_product = has_product or any(maker not in (None, router) for maker in makers)
        if has_product and step.op in _SUMS and not waiting:
            return step
        has_product = has_product or step.op in _PRODUCTS
        for reader in set(after(step)) - seen:
            seen.add(reader)
            heapq.heappush(waiting, (reader.last, id(reader), reader))
    return None


def _chosen(choice: Step) -> int | None:
    """Return a TopK's count if both its places and their scores are used, and all of them."""
    if len(choice.outputs) < 2:
        return None
    scores, places = (downstream(value)[0].readers for value in choice.outputs)
    gathers = any(step.op == "GatherElements" for step in places)
    is_cut = any(step.op == "Slice" for step in (*scores, *places))
    return choice.output.size(-1) if places and (scores or gathers) and not is_cut else None


def _spelt_out(net: Net, choice: Step, router: Step) -> None:
    assert router.layer
    source = upstream(router.data[0])[0]
    if not (last := _last_step(choice, router)):
        return
    later = set(postorder(source.readers, lambda s: (n for n in after(s) if n.first <= last.last)))
    steps = postorder([last], lambda step: (n for n in before(step) if n in later))
    count, chosen = router.layer.facts["out_features"], _chosen(choice)
    products = [step for step in steps if step.op in _PRODUCTS and step is not router]
    stacks = [v for s in steps for v in s.inputs if v.is_fixed and len(v.shape or ()) == 3]
    stacks = [value for value in stacks if value.size(0) == count]
    apart = [step.layer for step in products if step.layer]
    if count and (stacks or len(apart) >= count):
        precision = stacks[0].stored_as if stacks else apart[0].precision
        net.replace(
            steps, KIND, last.output, {"experts": count, "chosen": chosen}, precision=precision
        )


def _chooses_outputs(choice: Step, router: Step) -> bool:
    """Tell whether a TopK takes the largest of the router's outputs."""
    axis, layout = choice.setting("axis", -1), choice.input(0).layout
    if not (isinstance(axis, int) and choice.setting("largest", 1)):
        return False
    if layout is None or not -len(layout) <= axis < len(layout):
        return axis == -1
    return sources_of(layout[axis]) == sources_of(features(router).made)


def _find(net: Net) -> None:
    for step in net.each("TopK", "MoE"):
        scores, routing = upstream(step.input(0 if step.op == "TopK" else 1), _ROUTING)
        router = scores.made_by("linear")
        if step.op == "MoE":
            chosen = step.node.attribute("k", 1)
            facts = {
                "experts": step.input(2).size(0),
                "chosen": chosen if isinstance(chosen, int) else None,
            }
            steps = [router, *routing, step] if router else [step]
            precision = precision_of(step, step.input(2), "fc1_expert_weight_bits")
            net.replace(steps, KIND, step.output, facts, precision=precision)
        elif router and _chooses_outputs(step, router):
            _spelt_out(net, step, router)


def _details(layer: Layer) -> list[Phrase]:
    chosen, count = (number(layer.facts[name]) for name in ("chosen", "experts"))
    if layer.facts["chosen"] is None:
        return [phrase(count, " experts and a router")]
    return [phrase("a router chooses ", chosen, " of ", count)]


KIND = Kind(
    "experts",
    _find,
    lambda layer: phrase("Mixture of experts"),
    _details,
    "expert mixture",
    "arithmetic",
    has_weights=True,
    traits=Trait.FEED_FORWARD | Trait.OPAQUE,
)
