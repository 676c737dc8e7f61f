"""Hold a figure against its model, using onnx alone."""

import collections
import graphlib
from xml.etree import ElementTree


def reads(node):
    names = set(node.input)
    for graph in (g for a in node.attribute for g in ([a.g] if a.HasField("g") else a.graphs)):
        own = {v.name for v in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        names |= {v.name for v in graph.output}.union(*map(reads, graph.node)) - own
    return names - {""}


PRODUCTS = {"Conv", "MatMul", "Gemm", "Softmax"}


def assert_true(figure, model):
    graph, data = model.graph, figure.data
    boxes = {box["id"]: box for box in data["boxes"]}

    def around(box):
        return [*around(boxes[box]["parent"]), box] if box else []

    def outermost(box):
        return next((other for other in around(box) if boxes[other]["nodes"]), box)

    placed = [(ref, b) for b, box in boxes.items() for ref in box["nodes"] if ref.isdigit()]
    hidden = [ref for ref in data["hidden"] if ref.isdigit()]
    assert sorted(map(int, [*hidden, *dict(placed)])) == list(range(len(graph.node)))
    assert len(placed) == len(dict(placed))
    home = dict(placed)
    ports = {
        (box["kind"], name): b
        for b, box in boxes.items()
        if outermost(b) == b
        for name in box["values"]
    }

    # For each value: the boxes that it comes from, directly or through hidden nodes.
    stored = {weight.name for weight in graph.initializer}
    direct = {v.name: ports["input", v.name] for v in graph.input if v.name not in stored}
    sources = collections.defaultdict(set, {name: {box} for name, box in direct.items()})
    carries_data = set(direct)
    needed, allowed = set(), set()

    def arrive(names, box):
        needed.update((direct[name], box) for name in names if name in direct)
        allowed.update((source, box) for name in names for source in sources[name])

    for index, node in enumerate(graph.node):
        names, box = reads(node), home.get(str(index))
        if names & carries_data and node.op_type not in ("Shape", "Size"):
            assert box, f"{node.op_type} carries data but is hidden"
            carries_data.update(node.output)
        if box:
            arrive(names, box)
            direct |= dict.fromkeys(node.output, box)
        for name in node.output:
            sources[name] = {box} if box else set().union(*(sources[n] for n in names))
    for output in graph.output:
        arrive([output.name], ports["output", output.name])

    def listed(*kinds):
        pairs = {
            (outermost(e["from"]), outermost(e["to"])) for e in data["edges"] if e["kind"] in kinds
        }
        return {(a, b) for a, b in pairs if a != b and boxes[a]["kind"] != "weight"}

    drawn, carried = listed("data", "capture"), listed("carry")
    assert {(a, b) for a, b in needed if a != b} <= drawn | carried
    assert drawn | carried <= allowed
    for a, b in carried:
        assert any(boxes[frame]["repeat"] > 1 for frame in set(around(a)) & set(around(b)))
    order = graphlib.TopologicalSorter()
    for a, b in drawn:
        order.add(b, a)
    order.prepare()

    in_layers = any("layer" in box for box in boxes.values())
    for b, box in boxes.items():  # every round has the same operators; in layers, the same products
        rounds = 1
        for frame in around(b):
            rounds *= boxes[frame]["repeat"]
        counts = collections.Counter(
            graph.node[int(r)].op_type for r in box["nodes"] if r.isdigit()
        )
        compared = PRODUCTS if in_layers else counts.keys() - {"Identity", "Cast"}
        assert all(counts[op] % rounds == 0 for op in compared)


def assert_fits(figure, most_height=1600):
    """In a 736 px column, 9 pt text is at least 11 px and the figure no taller than given."""
    _, _, width, height = map(float, ElementTree.fromstring(figure.svg).get("viewBox").split())
    scale = min(4 / 3, 736 / width)
    assert 9 * scale >= 11
    assert height * scale <= most_height
