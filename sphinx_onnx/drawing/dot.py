"""A Diagram as DOT: bare boxes to get a geometry, or with all text for users."""

import collections
import html
from collections.abc import Iterator, Sequence

import graphviz

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.drawing import diagram as shapes
from sphinx_onnx.drawing import metrics, palette
from sphinx_onnx.drawing.diagram import Box, Diagram, Edge, Row, Text
from sphinx_onnx.drawing.gates import find_gates

_MANY_BOXES = 200
_TIGHT = 'border="0" cellspacing="0" cellpadding="0"'


def _inches(points: float) -> str:
    return f"{points / 72:.3f}"


def escaped(text: str) -> str:
    """Graphviz expands \\N and its like even inside HTML-like labels."""
    return html.escape(printable(text), quote=False).replace('"', "&quot;").replace("\\", "\\\\")


def _markup(run: Text, box: Box | None) -> str:
    text = f"<b>{escaped(run.text)}</b>" if shapes.is_bold(run) else escaped(run.text)
    colour = palette.light(palette.text_colour(run, box))
    return f'<font point-size="{shapes.font_size(run)}" color="{colour}">{text}</font>'


def _table(rows: Sequence[Row], box: Box | None = None, align: str = "left") -> str:
    cells = ("".join(_markup(run, box) for run in row if run.text) for row in rows)
    body = (
        "".join(f'<tr><td align="{align}">{cell}</td></tr>' for cell in cells)
        or "<tr><td></td></tr>"
    )
    return f"<<table {_TIGHT}>{body}</table>>"


def _placeholder(rows: Sequence[Row]) -> str:
    """Keep room for text without asking Graphviz to measure it."""
    width, height = shapes.text_size(rows)
    size = f'width="{width + 2:.0f}" height="{height:.0f}"'
    return f'<<table {_TIGHT} fixedsize="true" {size}><tr><td></td></tr></table>>'


class _Writer:
    def __init__(self, diagram: Diagram, bare: bool) -> None:
        self.diagram, self.bare = diagram, bare
        self.children: dict[str | None, list[Box]] = collections.defaultdict(list)
        for box in diagram.boxes:
            self.children[box.parent].append(box)
        self.frames = {box.id for box in diagram.boxes if box.kind == "frame"}
        self.drawn = [edge for edge in diagram.edges if edge.drawn]
        self.forward = [edge for edge in self.drawn if edge.kind != "carry"]
        # Graphviz would give each branch label a column of its own.
        self.places_labels = bare and diagram.direction == "down"
        self.gates = find_gates(diagram) if bare else {}

    def label(self, rows: Sequence[Row], box: Box | None = None) -> str:
        return _placeholder(rows) if self.bare else _table(rows, box)

    def write(self, width: float) -> str:
        diagram = self.diagram
        has_labels = any(edge.label for edge in self.drawn)
        gap = (
            shapes.RANK_GAP
            + 8 * (diagram.direction == "right")
            + has_labels * (12 if self.places_labels else -4)
        )
        dot = graphviz.Digraph()
        dot.attr(
            newrank="true",
            compound="true",
            ranksep=_inches(gap),
            nodesep=_inches(14),
            labeljust="l",
        )
        dot.attr(
            rankdir="LR" if diagram.direction == "right" else "TB",
            ordering="out" if diagram.ordered else "",
        )
        if len(diagram.boxes) > _MANY_BOXES:
            dot.attr(nslimit="1", mclimit="0.3")
        dot.attr("edge", arrowsize="0.6")
        if self.bare:
            dot.attr("node", shape="box", fixedsize="true", label="")
        else:
            font = ",".join((*metrics.FONTS, "sans-serif"))
            dot.attr(fontname=font, pad="0.06")
            dot.attr("node", shape="box", fontname=font, margin="0.06,0.02")
            dot.attr(
                "edge", fontname=font, labelfontname=font, labeldistance="1.3", labelangle="-50"
            )
        self._boxes(dot, None)
        for number, edge in enumerate(diagram.edges):
            if edge.drawn:
                self._edge(dot, number, edge)
        for above, below in (*diagram.stacked, *self._feeders()):
            dot.edge(above, below, style="invis", weight="0")
        if diagram.notes and not self.bare:  # last, or the frames would inherit it
            dot.attr(
                label=_table(
                    [(Text(" "),), *shapes.note_rows(diagram.notes, width)], align="center"
                ),
                labeljust="c",
            )
        return str(dot.source)

    def _boxes(self, dot: graphviz.Digraph, parent: str | None) -> None:
        for number, gate in self.gates.items():
            if gate.frame == parent:
                dot.node(f"g{number}", width="0.01", height="0.01")
        for box in self.children[parent]:
            look = {} if self.bare else _look(box)
            if box.kind == "frame":
                with dot.subgraph(name=f"cluster_{box.id}") as cluster:
                    cluster.attr(
                        label=self.label(box.rows, box), margin=str(shapes.FRAME_MARGIN), **look
                    )
                    self._boxes(cluster, box.id)
                continue
            width, height = map(_inches, box.size)
            label = None if self.bare else _table(box.rows, box)
            dot.node(box.id, label, width=width, height=height, **look)

    def _leaves(self, box: str) -> Iterator[str]:
        if box not in self.frames:
            yield box
        for child in self.children[box]:
            yield from self._leaves(child.id)

    def _anchors(self, box: str, inner_end: str) -> list[str]:
        """Return a frame's first or last boxes, which stand in for it."""
        inside = list(self._leaves(box))
        if len(inside) == 1:
            return inside
        members = set(inside)
        taken = {getattr(e, inner_end) for e in self.forward if {e.source, e.target} <= members}
        return [leaf for leaf in inside if leaf not in taken] or inside

    def _feeders(self) -> Iterator[tuple[str, str]]:
        """Keep what feeds a repeat above it: beside it, it would widen the whole picture."""
        for frame in self.diagram.boxes:
            if frame.id in self.frames and frame.repeat > 1:
                inside, first = set(self._leaves(frame.id)), self._anchors(frame.id, "target")[0]
                sources = {e.source: None for e in self.forward if e.target in inside}
                direct = {e.source for e in self.forward if e.target == first}
                yield from ((s, first) for s in sources if s not in inside | direct | self.frames)

    def _edge(self, dot: graphviz.Digraph, number: int, edge: Edge) -> None:
        tails, heads = self._anchors(edge.source, "source"), self._anchors(edge.target, "target")
        attributes = {"id": f"e{number}"}
        if edge.source in self.frames:
            attributes["ltail"] = f"cluster_{edge.source}"
        if edge.target in self.frames:
            attributes["lhead"] = f"cluster_{edge.target}"
        if (length := max(edge.length, 2 * (edge.target in self.frames))) > 1:
            attributes["minlen"] = str(length)
        if edge.label and not self.places_labels:
            attributes["label"] = self.label([(Text(f" {edge.label}"),)])
        if not self.bare:
            attributes |= _stroke(edge)
        tail, head = tails[-1], heads[0]
        if edge.kind == "carry":  # laid out forwards, so that it does not upset the ranks
            for pair in (("ltail", "lhead"), ("taillabel", "headlabel")):
                swapped = {
                    new: attributes.pop(old) for old, new in (pair, pair[::-1]) if old in attributes
                }
                attributes |= swapped
            dot.edge(head, tail, dir="back", weight="0", **attributes)
            return
        if gate := self.gates.get(number):
            dot.edge(tail, f"g{number}", id=f"g{number}", arrowhead="none", headclip="false")
            with dot.subgraph() as level:
                level.attr(rank="same")
                level.node(gate.beside)
                level.node(f"g{number}")
            tail, attributes["tailclip"] = f"g{number}", "false"
        dot.edge(tail, head, **attributes)
        for pair in (
            *((other, head) for other in tails[:-1]),
            *((tail, other) for other in heads[1:]),
        ):
            dot.edge(*pair, style="invis", minlen=str(length))


def _look(box: Box) -> dict[str, str]:
    outline = "highlight" if box.mark == "highlight" else palette.hue_of(box)
    opacity = "80" if box.kind == "frame" and not box.dashed else ""
    return {
        "style": "rounded,filled,dashed" if box.dashed else "rounded,filled",
        "fillcolor": palette.fill(box),
        "color": palette.light(outline) + opacity,
        "penwidth": "2.2" if box.mark else "1.6" if box.opens else "0.9",
    }


def _stroke(edge: Edge) -> dict[str, str]:
    look = {
        "color": palette.light(edge.mark or "line"),
        "penwidth": "1.8" if edge.mark == "highlight" else "0.9",
    }
    if edge.dotted or edge.kind == "carry":
        look["style"] = "dotted" if edge.dotted else "dashed"
    for name, text in (("headlabel", edge.head), ("taillabel", edge.tail)):
        if text:
            look[name] = _table([(Text(text),)])
    return look


def bare_dot(diagram: Diagram) -> str:
    return _Writer(diagram, bare=True).write(0)


def full_dot(diagram: Diagram, width: float) -> str:
    return _Writer(diagram, bare=False).write(width)
