"""Small models for the tests."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
from hypothesis import strategies as st
from onnx import helper, numpy_helper

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples" / "models"
CNN, VIT, IRIS = (EXAMPLES / f"{name}.onnx" for name in ("cnn", "vit", "iris"))
CONTROL_FLOW = EXAMPLES / "control_flow.onnxtxt"
HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>\n'
AFFINE = "affine (float[N, 4] X, float[4, 2] W) => (float[N, 2] Y) { Z = MatMul(X, W) Y = Relu(Z) }"
HOSTILE = ["</script>", "<img src=x onerror=alert(1)>", r"\input{x}", 'a"b\\N&amp;', "--%_入力"]


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


def value(name, shape=(2,), dtype=onnx.TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def tensor(name, data, dtype=np.float32):
    return numpy_helper.from_array(np.array(data, dtype), name)


def model_of(nodes, inputs=("x",), outputs=("y",), weights=(), opsets=()):
    ports = (
        [value(v) if isinstance(v, str) else v for v in values] for values in (inputs, outputs)
    )
    imports = [helper.make_opsetid(*pair) for pair in {"": 21, **dict(opsets)}.items()]
    graph = helper.make_graph(nodes, "g", *ports, list(weights))
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def chain(ops, names=None):
    values = names or ["x", *(f"v{i}" for i in range(1, len(ops))), "y"]
    nodes = [helper.make_node(op, [a], [b]) for op, a, b in zip(ops, values, values[1:])]
    return model_of(nodes, values[:1], values[-1:])


def hostile():
    """Every text that a model can carry is markup in some output."""
    model = chain(["Neg"] * (len(HOSTILE) - 1), HOSTILE)
    for node, name in zip(model.graph.node, HOSTILE):
        node.name = f"{name}/{name}"
        node.attribute.append(helper.make_attribute("note", name))
    model.graph.node[1].op_type = HOSTILE[1]
    model.graph.name = model.producer_name = HOSTILE[0]
    helper.set_model_props(model, {name: name for name in HOSTILE})
    return model


def heavy(fill=0.0):
    big = np.full((40, 40), fill)
    branch = helper.make_graph([], "b", [], [], [tensor("inner", big)])
    nodes = [
        helper.make_node("Constant", [], ["c"], value=tensor("", big)),
        helper.make_node("If", ["x"], ["y"], then_branch=branch),
    ]
    listed = helper.make_tensor("listed", onnx.TensorProto.FLOAT, big.shape, big.ravel())
    return model_of(nodes, weights=[tensor("w", big), listed]).SerializeToString()


def stack(layers, edit=lambda layer, nodes: None, scoped=True):
    """Residual layers. `edit` may change the nodes of any layer."""
    nodes, weights, last = [], [], "x"
    for i in range(layers):
        weights.append(tensor(f"w{i}", np.full((4, 4), i)))
        made = [
            helper.make_node("MatMul", [last, f"w{i}"], [f"a{i}"]),
            helper.make_node("LeakyRelu", [f"a{i}"], [f"b{i}"], alpha=0.1),
            helper.make_node("Sub", [last, f"b{i}"], [last := f"c{i}"]),
        ]
        edit(i, made)
        for node in made if scoped else ():
            node.name = f"/layers.{i}/{node.op_type}"
        nodes += made
    return model_of(nodes, [value("x", ["N", 4])], [value(last, ["N", 4])], weights)


@st.composite
def random_models(draw, most=40):
    """Acyclic graphs with plumbing, repeated stretches and scopes that ignore the dataflow."""
    step = st.tuples(
        st.sampled_from(["Relu", "Tanh", "Shape", "Add", "Sub", "MatMul", "Split", "Constant"]),
        st.integers(1, 6),
        st.integers(0, 6),
        st.lists(st.sampled_from(["a", "b", "c.{}"]), max_size=3),
    )
    stretches = draw(
        st.lists(
            st.tuples(st.lists(step, min_size=1, max_size=most // 5), st.integers(1, 5)),
            min_size=1,
            max_size=4,
        )
    )
    values, nodes, weights = ["x", "m"], [], []
    for steps, rounds in stretches:
        for number in range(rounds):
            for op, first, second, scope in steps:
                name = f"v{len(nodes)}"
                inputs = [values[-min(first, len(values))]]
                if op in ("Add", "Sub", "MatMul") and second:
                    inputs.append(values[-min(second, len(values))])
                elif op in ("Add", "Sub", "MatMul"):
                    weights.append(tensor(f"w{name}", np.full((2, 2), len(nodes))))
                    inputs.append(f"w{name}")
                outputs = [name, f"{name}b"] if op == "Split" else [name]
                settings = {"value_float": 1.0} if op == "Constant" else {}
                path = "".join(f"/{level.format(number)}" for level in scope)
                nodes.append(
                    helper.make_node(
                        op,
                        [] if settings else inputs,
                        outputs,
                        path and f"{path}/{name}",
                        **settings,
                    )
                )
                values += outputs
    read = {name for node in nodes for name in node.input}
    ends = [node.output[0] for node in nodes if node.output[0] not in read][-12:]
    return model_of(nodes, [value(n, None) for n in "xm"], [value(n, None) for n in ends], weights)


def texts(figure):
    """Return the lines of text that a figure shows."""
    found = ElementTree.fromstring(figure.svg).iter("{http://www.w3.org/2000/svg}text")
    return [element.text.replace("\xa0", " ") for element in found]


def shown(figure):
    return "\n".join(texts(figure))


def titles(figure, kind=None):
    return [box["title"] for box in figure.data["boxes"] if kind in (None, box["kind"])]


def edges(figure, kind="data"):
    names = {box["id"]: box["title"] for box in figure.data["boxes"]}
    return {(names[e["from"]], names[e["to"]]) for e in figure.data["edges"] if e["kind"] == kind}


def repeats(figure):
    return [box["repeat"] for box in figure.data["boxes"] if box["repeat"] > 1]


def with_weights(path):
    model = onnx.load(path, load_external_data=False)
    del model.graph.value_info[:]  # older quantisers turn a weight, but not its stated shape
    chance = np.random.default_rng(0)
    for stored in model.graph.initializer:
        if stored.data_location == onnx.TensorProto.EXTERNAL:
            data = chance.normal(0, 0.1, stored.dims).astype(np.float32)
            stored.CopyFrom(numpy_helper.from_array(data, stored.name))
    return model
