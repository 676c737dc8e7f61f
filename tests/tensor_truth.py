"""Hold the cards of a page's edges, inputs and outputs against the model, using onnx alone.

The page's data tells only which nodes each box holds, and in which round.
"""

import collections
import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from truth import reads

CLICKING = (Path(__file__).parent / "viewer" / "clicking.js").read_text(encoding="utf-8")
CARRY, DOTTED = "4 2.5", "1 2.5"
NOTHING = "none in this round"


@dataclass(eq=False)
class Value:
    name: str
    maker: "Node | None" = None
    readers: list = field(default_factory=list)
    becomes: list = field(default_factory=list)  # results of the node around its graph
    takes: list = field(default_factory=list)  # what that node hands in as this input

    @property
    def card(self):
        ends = [f"to {node.label}" for node in self.readers]
        return self.name, *sorted(ends + ([f"from {self.maker.label}"] if self.maker else []))


@dataclass(eq=False)
class Node:
    proto: object
    ref: str
    is_in_call: bool
    inputs: list
    reads: list  # with what its graphs capture
    outputs: list

    @property
    def label(self):
        return f"{self.proto.op_type} {self.proto.name or f'node {self.ref}'}"


class Dataflow:
    def __init__(self, model):
        self.functions = {(f.domain, f.name): f for f in model.functions}
        self.nodes, self.values = {}, []
        self.inputs, self.outputs = self.read(model.graph, {}, "", False)

    def read(self, graph, outer, prefix, is_in_call):
        inputs, outputs = (
            [getattr(v, "name", v) for v in vs] for vs in (graph.input, graph.output)
        )
        stored = [weight.name for weight in getattr(graph, "initializer", ())]
        own = {n: Value(n) for n in (*inputs, *stored, *(o for p in graph.node for o in p.output))}
        self.values += own.values()
        known = outer | own
        for index, proto in enumerate(graph.node):
            named = (
                [known.get(n) if n else None for n in ns]
                for ns in (proto.input, reads(proto), proto.output)
            )
            node = self.nodes[f"{prefix}{index}"] = Node(
                proto, f"{prefix}{index}", is_in_call, *named
            )
            for value in node.reads:
                value.readers.append(node)
            for value in filter(None, node.outputs):
                value.maker = node
            if function := self.functions.get((proto.domain, proto.op_type)):
                self.bind(node, *self.read(function, {}, f"{node.ref}/function/", True))
            for a in (a for a in proto.attribute if a.HasField("g")):
                self.bind(node, *self.read(a.g, known, f"{node.ref}/{a.name}/", False))
        return [known[name] for name in inputs], [known[name] for name in outputs]

    def bind(self, node, inputs, outputs):
        op = node.proto.op_type
        skipped = int(op == "Loop")  # its count of rounds, and its condition
        states = {"Loop": len(inputs) - 1, "If": 0}.get(op, 0)
        if op == "Scan":
            states = len(inputs) - next(
                a.i for a in node.proto.attribute if a.name == "num_scan_inputs"
            )
        for formal, given in (
            *zip(inputs[skipped:], node.inputs[skipped:]),
            *zip(inputs[skipped:], outputs[:states]),
        ):
            formal.takes += [given] if given else []
        for inner, result in zip(outputs[skipped:], node.outputs if op != "If" else ()):
            inner.becomes += [result] if result else []


def closure(values, step):
    found = list(dict.fromkeys(values))
    seen = set(found)
    for value in found:
        found += (new := [other for other in dict.fromkeys(step(value)) if other not in seen])
        seen.update(new)
    return found


@dataclass(eq=False)
class Box:
    id: str
    kind: str
    repeats: tuple  # the frames of repeats around it, in its own picture and beyond
    is_framed: bool
    held: list = field(default_factory=list)  # each node, with its round and how deep it lies
    listed: dict = field(default_factory=dict)  # the values of an input or output, by round


class Repeat(NamedTuple):
    view: int
    id: str
    rounds: int


def digits(number, repeats):
    """A node's round counts through its repeats, the outermost fastest."""
    steps = (math.prod(r.rounds for r in repeats[:k]) for k in range(len(repeats)))
    return tuple((r, number // step % r.rounds) for r, step in zip(repeats, steps))


def pictures_of(page, flow):
    data = json.loads(page.locator(".ox-figure script").text_content())
    pictures, outsides = [], []
    for number, view in enumerate(data["views"]):
        outside = pictures[view["parent"]][view["box"]] if number else None
        boxes = []
        for name, kind, _, _, frame, rounds, *_ in view["boxes"]:
            around = boxes[frame] if frame >= 0 else outside
            own = (Repeat(number, name, rounds),) if kind == "frame" and rounds > 1 else ()
            boxes.append(Box(name, kind, (around.repeats if around else ()) + own, frame >= 0))
        pictures.append(boxes)
        outsides.append((view.get("parent", -1), view.get("box")))
    for ref, view, box, number in zip(*map(data["nodes"].get, ("ref", "view", "box", "round"))):
        depth = 0
        while view >= 0:
            holder = pictures[view][box]
            holder.held.append((flow.nodes[ref], digits(number, holder.repeats), depth))
            (view, box), depth = outsides[view], depth + 1
    return pictures


def stops_in(view, boxes):
    """Yield each choice of rounds that a reader can make, with the way there."""
    ways = {rounds: (node, depth, "") for box in boxes for node, rounds, depth in box.held}
    outside = next(
        (box.id for box in boxes if not (box.is_framed or box.held or box.kind == "frame")), ""
    )
    for rounds, (node, depth, _) in list(ways.items()) if outside else ():
        ways.setdefault(tuple(r for r in rounds if r[0].view != view), (node, depth, outside))
    for rounds, (node, depth, outside) in ways.items():
        repeats = tuple(repeat for repeat, _ in rounds)
        ends = [
            b.id for b in boxes if b.kind in ("input", "output", "weight") and b.repeats == repeats
        ]
        yield rounds, {"ref": node.ref, "steps": depth, "outside": outside, "terminals": ends}


def card_of(tensor):
    name, steps = tensor
    return name, *sorted(step for step in steps if step.startswith(("from ", "to ")))


class Check:
    """`faults` lists what is false or incomplete, and `counts` what was looked at."""

    def __init__(self, page, model):
        self.flow, self.faults, self.counts = Dataflow(model), [], collections.Counter()
        self.by_card = collections.defaultdict(list)
        for value in self.flow.values:
            self.by_card[value.card].append(value)
        pictures = pictures_of(page, self.flow)
        self.placed = {node for box in pictures[0] for node, _, _ in box.held}
        for view, boxes in enumerate(pictures):
            self.view, self.boxes, self.passing = view, {box.id: box for box in boxes}, {}
            stops = dict(stops_in(view, boxes))
            seen = dict(zip(stops, page.evaluate(CLICKING, list(stops.values()))))
            for rounds, found in seen.items():
                for name, lines, tensors in found["terminals"]:
                    self.terminal(self.boxes[name], rounds, lines, list(map(card_of, tensors)))
                if view and all(repeat.view != view for repeat, _ in rounds):
                    self.border(rounds)
            for rounds, found in seen.items():
                for *ends, dashes, tensors in found["edges"]:
                    self.edge(
                        *map(self.boxes.get, ends), dashes, rounds, list(map(card_of, tensors))
                    )

    def note(self, kind, holds, *facts):
        self.counts[kind] += 1
        if not holds:
            self.faults.append((kind, self.view, *facts))

    def terminal(self, box, rounds, lines, cards):
        values = box.listed[rounds] = [value for card in cards for value in self.by_card[card]]
        text = " ".join(" ".join(lines).split())
        count = re.search(r"(\d+) (inputs|outputs|tensors)", text)
        is_whole = len(cards) == (int(count[1]) if count else text != NOTHING) and all(
            map(self.by_card.get, cards)
        )
        self.note("count", is_whole, text, cards)
        if len(cards) == 1 and values:
            self.note(
                "name",
                all(part.strip() in cards[0][0] for part in lines[0].split("…")),
                text,
                cards,
            )
            if (origin := re.search(r"from (\S+)", text)) and (maker := values[0].maker):
                numbers = set(re.findall(r"(?<=\.)\d+(?=\.|$)", origin[1]))
                about = {entry.key: entry.value for entry in maker.proto.metadata_props}
                path = f"{maker.proto.name} {about.get('namespace')}"
                if stated := set(re.findall(r"(?<=\.)\d+", path)):
                    self.note("origin", numbers <= stated, text, maker.label)

    def border(self, rounds):
        """The inputs of an inside are all that it reads from other boxes, and its outputs leave."""
        held = (each for box in self.boxes.values() for each in box.held)
        nodes = {node for node, at, _ in held if at[: len(rounds)] == rounds}
        ends = [box for box in self.boxes.values() if not box.is_framed and rounds in box.listed]
        inputs, outputs = (
            {v.card for b in ends if b.kind == kind for v in b.listed[rounds]}
            for kind in ("input", "output")
        )
        entering = {
            v.card
            for node in nodes
            for v in node.reads
            if v.maker in self.placed and v.maker not in nodes
        }
        made = {v.card for node in nodes for v in node.outputs if v}
        read = {
            v.card
            for node in nodes
            for v in node.outputs
            if v and any(r in self.placed and r not in nodes for r in v.readers)
        }
        self.note("exits", read <= outputs, rounds, read - outputs)
        self.note(
            "border",
            entering <= inputs and outputs <= made and not inputs & made,
            rounds,
            entering - inputs,
            outputs - made,
        )

    def gives(self, box):
        for rounds, values in box.listed.items():
            yield from ((value, rounds) for value in closure(values, lambda v: v.becomes))
        for node, rounds, _ in box.held:
            made = closure(
                filter(None, node.outputs), lambda v, node=node: v.becomes * node.is_in_call
            )
            yield from ((value, rounds) for value in made)

    def takes(self, box, is_dotted):
        def before(value):
            is_left_out = is_dotted and value.maker and value.maker not in self.placed
            return value.maker.reads if is_left_out else []

        for rounds, values in box.listed.items():
            yield from ((v, rounds) for v in closure(values, lambda v: v.takes + before(v)))
        for node, rounds, _ in box.held:
            # Only what goes to no box in it stops at the frame of an If or a Loop.
            given = node.inputs[:1] if box.kind == "frame" else node.reads
            read = closure(
                filter(None, given), lambda v, node=node: v.takes * node.is_in_call + before(v)
            )
            yield from ((value, rounds) for value in read)

    def passages(self, source, target, dashes):
        taken = collections.defaultdict(set)
        for value, rounds in self.takes(target, dashes == DOTTED):
            taken[value].add(rounds)
        goes_round = dashes == CARRY and not (source.listed and target.listed)
        for value, start in self.gives(source):
            for stop in taken[value]:
                moved = {a[0].view for a, b in zip(start, stop) if a[0] == b[0] and a != b}
                if moved == ({self.view} if goes_round else set()):
                    yield value, dict(start), dict(stop)

    def edge(self, source, target, dashes, rounds, cards):
        key, chosen = (source, target), dict(rounds)
        if key not in self.passing:
            self.passing[key] = list(self.passages(source, target, dashes))
        around = {(repeat, at) for repeat, at in rounds if repeat.view != self.view}
        true = found = [each for each in self.passing[key] if around <= each[1].items()]
        for repeat in dict.fromkeys(source.repeats + target.repeats):
            if repeat in chosen or (repeat in source.repeats and repeat in target.repeats):
                ends = (
                    [p for p in found if p[k].get(repeat) == chosen.get(repeat, 0)] for k in (1, 2)
                )
                found = next(filter(None, ends), found)
        possible, wanted = ({value.card for value, _, _ in some} for some in (true, found))
        facts = (
            source.id,
            target.id,
            dashes,
            [at for _, at in rounds],
            [c[0] for c in cards],
            [c[0] for c in wanted],
        )
        self.note(
            "true edge", set(cards) <= possible and (cards or [] in target.listed.values()), *facts
        )
        self.note("exact edge", set(cards) == wanted, *facts)
        self.counts["later round"] += any(chosen.values())
