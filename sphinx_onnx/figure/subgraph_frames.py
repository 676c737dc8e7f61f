"""An open If, Loop, Scan or function call: a dashed frame around its graphs."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diagram.diagram import BoxKind
from sphinx_onnx.figure.canvas import Canvas, Carried, End
from sphinx_onnx.figure.edges import Edges, Ports
from sphinx_onnx.labels import operator_labels, terminal_labels
from sphinx_onnx.labels.operator_labels import Label
from sphinx_onnx.model.graph import Graph, Node
from sphinx_onnx.operators import table
from sphinx_onnx.scene.round_values import Tensors
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.scene.views import Rounds, Twin, View, mark_of
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Phrase, merge, phrase

_Copies = Sequence[tuple[Scene, Rounds]]  # of a body, one for each round of its node
_Draw = Callable[[View, str], Edges]  # adds the boxes of a body to a frame
_FEW_RESULTS = 3  # of a branch; more share a box where one box makes them
_SIGNS = {"Equal": "=", "Less": "<", "Greater": ">", "LessOrEqual": "≤", "GreaterOrEqual": "≥"}


@dataclass(frozen=True)
class _Binding:
    """How a node's inputs and outputs stand to its body's, by position."""

    operands: dict[int, int] = field(default_factory=dict)
    results: dict[int, int] = field(default_factory=dict)
    carried: dict[int, int] = field(default_factory=dict)  # body output to body input
    inputs: dict[int, str] = field(default_factory=dict)  # what a body input is
    outputs: dict[int, str] = field(default_factory=dict)


def _binding(node: Node, body: Graph) -> _Binding:
    """Return how a call, a Loop or a Scan hands values to its body. Others hand over none."""
    ins, outs = range(len(body.inputs)), range(len(body.outputs))
    if body is node.body:
        return _Binding({k: k for k in ins}, {k: k for k in outs})
    if node.op == "Loop" and len(ins) == len(node.inputs) >= 2:
        return _Binding(
            {k: k for k in ins[1:]},
            {k - 1: k for k in outs[1:]},
            dict(zip(outs, ins[1:])),
            {0: "round"},
            {0: "go on?"} | dict.fromkeys(outs[len(ins) - 1 :], "stacked"),
        )
    if node.op == "Scan" and isinstance(scanned := node.attribute("num_scan_inputs"), int):
        shift = len(node.inputs) - len(ins)  # the first version had a leading sequence_lens
        states = max(0, len(ins) - scanned)
        return _Binding(
            {k + shift: k for k in ins},
            {k: k for k in outs},
            dict(zip(outs, ins[:states])),
            dict.fromkeys(ins[states:], "one slice"),
            dict.fromkeys(outs[states:], "stacked"),
        )
    return _Binding()


def open_node(
    canvas: Canvas, twins: Sequence[Twin], label: Label, parent: str | None, draw: _Draw
) -> tuple[str, Ports]:
    """Add a frame with the graphs of a node in it. Return its box, and where edges go inside."""
    node, inner = twins[0].node, twins[0].scene.inner(twins[0].at)
    label.aside = "function" if node.body else shorten(inner[0][0], 30) if len(inner) == 1 else ""
    refs, mark = [ref for twin in twins for ref in twin.refs], mark_of(twins)
    frame = canvas.add("frame", label, parent, nodes=refs, dashed=True, hue="control", mark=mark)
    canvas.twins[frame.id] = twins
    ports, holder = Ports(), frame.id
    branches = sorted(enumerate(inner), key=lambda pair: pair[1][0] != "then_branch")
    for position, (name, scene) in branches:
        if len(inner) > 1:
            above = holder
            holder = canvas.add("frame", _branch_label(twins, name), frame.id, dashed=True).id
            if above != frame.id and scene.is_branch and scene.shows_layers:  # too wide abreast
                canvas.stacked.append((above, holder))
        copies = [(twin.scene.inner(twin.at)[position][1], twin.rounds) for twin in twins]
        # Others have the same nodes, but are fed constants in other places.
        alike = [each for each in copies if each[0].part.links.keys() == scene.part.links.keys()]
        shown = {i: [Twin(copy, i, rounds) for copy, rounds in alike] for i in scene.part.shown}
        for copy, _ in alike:
            drawn = (copy.part.base or copy.part).links
            canvas.hidden += (copy.ref(i) for i in range(len(copy.graph.nodes)) if i not in drawn)
        before = len(canvas.boxes)
        body = draw(View(scene, scene.hierarchy.root, shown, is_root=True), holder)
        _bind(body, twins, copies, holder, ports)
        if len(canvas.boxes) == before:
            canvas.add("output", Label("nothing"), holder)
    return frame.id, ports


def _branch_label(twins: Sequence[Twin], name: str) -> Label:
    """Return the label of a subgraph's frame, with the condition if it is a branch of an If."""
    if table.plain_name(twins[0].node) != "If" or not twins[0].node.inputs:
        return Label(shorten(name, 30))
    first, *others = dict.fromkeys(map(_condition, twins))
    when = f"if {first}{', …' * bool(others)}" if name == "then_branch" else "otherwise"
    return Label(shorten(name, 30), when)


def _condition(twin: Twin) -> str:
    """Spell out the condition of an If where it is one comparison; otherwise name it."""
    flow = twin.scene.spelt_out.part.flow
    maker, value = next(iter(flow.operands(twin.at)))
    condition = shorten(value, 30)
    if maker is not None and (sign := _SIGNS.get(table.plain_name(flow.nodes[maker]))):
        tensors = ((flow.stored(*operand), operand[1]) for operand in flow.operands(maker))
        sides = (
            str(spelling.tensor_values(t)) if t and spelling.is_small(t) else shorten(name, 20)
            for t, name in tensors
        )
        condition = f" {sign} ".join(sides)
    return condition


def _origin(operand: operator_labels.Operand | None) -> Phrase:
    """Return the words for a constant that a body's input starts from."""
    if operand is None:
        return phrase("a constant")
    return operand.told() if operand.name or operand.dtype else operand.content


def _named(copies: _Copies, kind: BoxKind, positions: Sequence[int]) -> list[Tensors]:
    """Return these inputs or outputs of a body, by the names that they have in each round."""
    found = []
    for copy, rounds in copies:
        names = copy.graph.inputs if kind == "input" else copy.graph.outputs
        found.append(Tensors(copy, rounds, list(dict.fromkeys(names[k] for k in positions))))
    return found


def _results(copies: _Copies, output: int, link: int) -> list[Tensors]:
    """Return the tensors that make up one output of a subgraph, for each copy of it.

    `output` is the output's position, and `link` picks one of the edges that lead to it.
    """
    return [
        Tensors(copy, rounds, copy.crossings.result(copy.graph.outputs[output], link))
        for copy, rounds in copies
    ]


def _bind(body: Edges, twins: Sequence[Twin], copies: _Copies, holder: str, ports: Ports) -> None:
    """Add the inputs and outputs of a drawn body, and note them in the ports of its node."""
    canvas, scene, node = body.canvas, body.scene, twins[0].node
    graph, dims = scene.graph, canvas.dims
    binding, is_call = _binding(node, graph), graph is node.body
    slot_of = {formal: slot for slot, formal in binding.operands.items()}
    constants = operator_labels.constant_slots(twins[0])

    def pill(kind: BoxKind, positions: Sequence[int], role: str, slot: int | None = None) -> End:
        origin = []
        if slot in constants and slot is not None:
            operands = [
                operator_labels.operand(twin, slot, dims, len(twins) == 1) for twin in twins
            ]
            origin = [phrase("from ", merge(list(map(_origin, operands))))]
        labelled = []
        for each in _named(copies, kind, positions):
            label = terminal_labels.terminal_label(each.names, kind, each.scene, dims)
            label.aside = role or label.aside
            # Without the viewer, the first round's types would pass for those of all.
            label.details = label.details * (len(twins) == 1) + origin
            labelled.append((each, label))
        return canvas.add_terminal(kind, labelled, holder)

    inputs: dict[str, End] = {}
    leaving = scene.part.outputs
    passed_through = {k.value for links in leaving.values() for k in links if k.source is None}
    for position, name in enumerate(graph.inputs):
        is_used = name in body.entries or name in passed_through
        if not is_call and (is_used or position in slot_of or not binding.operands):
            role = binding.inputs.get(position, "")
            inputs[name] = pill("input", [position], role, slot_of.get(position))
            if position in slot_of:
                ports.operands[slot_of[position]] = [inputs[name]]

    def feed(name: str, stop: End, carried: Carried) -> None:
        """Join a value from outside the body to one of its boxes."""
        if name in inputs:
            canvas.join(inputs[name], stop, carried)
        elif is_call and name in graph.inputs:
            ports.operands.setdefault(graph.inputs.index(name), []).append(stop)
        elif name in node.captures:
            slot = len(node.inputs) + node.captures.index(name)
            ports.operands.setdefault(slot, []).append(stop._replace(kind="capture"))

    for name, stops in body.entries.items():
        for stop, _, carried in stops:
            feed(name, stop, carried)

    def starts(name: str) -> list[End]:
        links = leaving.get(name, [])
        return [body.start(link.source, link.value) for link in links if link.source is not None]

    def family(name: str) -> frozenset[str]:
        return frozenset(() if scene.shows_layers else (end.box for end in starts(name)))

    outputs: dict[int, End] = {}
    shared: dict[frozenset[str], End] = {}
    for position, name in enumerate(graph.outputs):
        links, made = leaving.get(name, []), starts(name)
        is_plain = is_call or (node.op == "If" and len(graph.outputs) == 1)
        if is_plain and len(made) == len(links) == 1:
            outputs[position] = made[0]
            continue
        role = binding.outputs.get(position, f"output {position}" if node.op == "If" else "")
        if node.op == "If" and len(graph.outputs) > _FEW_RESULTS:
            makers = family(name)
            if makers not in shared:
                kin = [k for k, other in enumerate(graph.outputs) if family(other) == makers]
                shared[makers] = pill("output", kin, "")
            outputs[position] = shared[makers]
        else:
            outputs[position] = pill("output", [position], role)
        for number, link in enumerate(links):
            carried = functools.partial(_results, copies, position, number)
            if link.source is None:
                feed(link.value, outputs[position], carried)
            else:
                canvas.join(body.start(link.source, link.value), outputs[position], carried)
    ports.results |= {k: outputs[position] for k, position in binding.results.items()}
    for source, target in binding.carried.items():
        again = functools.partial(_named, copies, "output", [source])
        canvas.join(outputs[source], inputs[graph.inputs[target]], again, carry=True)
