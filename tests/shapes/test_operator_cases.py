"""The onnx package's own operator cases, as stated and with their sizes made symbolic."""

import contextlib
import copy
import random

import hypothesis
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from sizing import REFUSALS, check, inferred, operator_cases, session

from sphinx_onnx.operators import macs

ROUNDS = max(2, hypothesis.settings().max_examples // 30)


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def prepared(case, is_symbolic):
    """Make the settings constants, and drop the stated results. Equal sizes get one name."""
    model = copy.deepcopy(case.model)
    given, results = (list(map(as_array, values)) for values in case.data_sets[0])
    feeds = {}
    for position, (value, array) in enumerate(zip(list(model.graph.input), given)):
        is_small = isinstance(array, np.ndarray) and array.ndim <= 1 and array.size <= 8
        if is_small and (position or array.dtype.kind == "i" or not array.ndim):
            model.graph.initializer.append(numpy_helper.from_array(array, value.name))
            model.graph.input.remove(value)
            continue
        feeds[value.name] = array
        for dim in value.type.tensor_type.shape.dim if is_symbolic else ():
            if dim.dim_value > 1:
                dim.dim_param = f"n{dim.dim_value}"
    for value in model.graph.output:
        value.ClearField("type")
    del model.graph.value_info[:]
    return model, feeds, dict(zip((value.name for value in model.graph.output), results))


@pytest.mark.parametrize(("is_symbolic", "least"), [(False, 0.94), (True, 0.9)])
def test_no_size_is_false(is_symbolic, least):
    known = total = 0
    for case in operator_cases():
        model, feeds, results = prepared(case, is_symbolic)
        sizes = {
            f"n{size}": size for array in feeds.values() for size in getattr(array, "shape", ())
        }
        try:
            counts = check(inferred(model), results, sizes)
        except AssertionError as error:
            raise AssertionError(f"{case.name}: {error}") from None
        known, total = known + counts[0], total + counts[1]
    print(f"{known} of {total} results are known")
    assert total > 1000
    assert known >= least * total


def test_sizes_hold_for_other_inputs_too():
    ran = 0
    for case in operator_cases():
        model, feeds, _ = prepared(case, is_symbolic=True)
        if "expanded" in case.name or not all(
            getattr(array, "dtype", None) == np.float32 for array in feeds.values()
        ):
            continue
        if "col2im" in case.name:
            continue  # older onnxruntimes run it on sizes that its blocks do not divide
        old = sorted({size for array in feeds.values() for size in array.shape if size > 1})
        for changed in old[-2:]:
            new = {size: size + 3 * (size == changed) for size in (0, 1, *old)}
            grown = {n: np.ones([new[s] for s in a.shape], "f") for n, a in feeds.items()}
            results = None
            with contextlib.suppress(*REFUSALS):
                results = session(model).run(None, grown)
            if results:
                named = dict(zip((value.name for value in model.graph.output), results))
                check(inferred(model), named, {f"n{size}": new[size] for size in old})
                ran += 1
    assert ran > 300


def damage(model, chance):
    node = chance.choice(model.graph.node)
    odd = [-9, -1, 0, 3, 2**62, 0.5, "a", [], [0], [-5, 7, 1], [0.5], ["a"], [2**62] * 4]
    match chance.randrange(6):
        case 0 if node.attribute:
            attribute, value = chance.choice(node.attribute), chance.choice(odd)
            kind = onnx.AttributeProto.INTS if value == [] else None
            attribute.CopyFrom(helper.make_attribute(attribute.name, value, attr_type=kind))
        case 1 if node.attribute:
            node.attribute.remove(chance.choice(node.attribute))
        case 2:
            node.input[:] = chance.choices([*node.input, ""], k=chance.randrange(5))
            node.output[:] = [*node.output, "more"][: chance.randrange(4)]
        case 3 if model.graph.initializer:
            tensor = chance.choice(model.graph.initializer)
            values = chance.choice([*odd, np.nan, np.inf, True, [[1, 2]]])
            tensor.CopyFrom(numpy_helper.from_array(np.array(values), tensor.name))
        case 4 if model.graph.input:
            shape = chance.choice([None, [], [0], [1], ["n"], [2, None], [0, 3, "n", 1, 2]])
            chance.choice(model.graph.input).type.CopyFrom(helper.make_tensor_type_proto(1, shape))
        case _:
            model.opset_import[0].version = chance.randrange(1, 20)


def test_a_malformed_node_raises_nothing():
    chance = random.Random(0)
    counted = 0
    for case in operator_cases():
        for _ in range(1 if "expanded" in case.name else ROUNDS):
            model, _, _ = prepared(case, is_symbolic=chance.random() < 0.5)
            for _ in range(2):
                damage(model, chance)
            counted += macs.count_graph(inferred(model)).exact is not None
    assert counted > 1000
