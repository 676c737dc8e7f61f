"""A Diagram as DOT, for those who want Graphviz to draw it."""

import collections
import html
from collections.abc import Sequence

import graphviz

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.diagram import diagram as shapes
from sphinx_onnx.diagram import metrics, palette
from sphinx_onnx.diagram.arrangement import Arrangement, Column, Grid
from sphinx_onnx.diagram.diagram import Box, Diagram, Edge, Row, Text

_MANY_BOXES = 200
_TIGHT = 'border="0" cellspacing="0" cellpadding="0"'


def escaped(text: str) -> str:
    """Return text that stays text in an HTML-like label, where Graphviz expands backslashes."""
    return html.escape(printable(text), quote=False).replace('"', "&quot;").replace("\\", "\\\\")


def _markup(run: Text, box: Box | None) -> str:
    """Return a run of text as part of an HTML-like label."""
    text = f"<b>{escaped(run.text)}</b>" if shapes.is_bold(run) else escaped(run.text)
    colour = palette.colour(palette.text_colour(run, box))
    return f'<font point-size="{shapes.font_size(run)}" color="{colour}">{text}</font>'


def _table(rows: Sequence[Row], box: Box | None = None, align: str = "left") -> str:
    """Return rows of text as an HTML-like label."""
    cells = ("".join(_markup(run, box) for run in row if run.text) for row in rows)
    body = "".join(f'<tr><td align="{align}">{cell}</td></tr>' for cell in cells)
    return f"<<table {_TIGHT}>{body or '<tr><td></td></tr>'}</table>>"


class _DotWriter:
    def __init__(self, diagram: Diagram) -> None:
        self.diagram = diagram
        self.children: dict[str | None, list[Box]] = collections.defaultdict(list)
        for box in diagram.boxes:
            self.children[box.parent].append(box)
        self.frames = {box.id for box in diagram.boxes if box.kind == "frame"}

    def write(self, width: float) -> str:
        """Return the source. Notes are wrapped for a picture of this width."""
        diagram, font = self.diagram, metrics.FONT_FAMILY
        dot, column = graphviz.Digraph(), _leading_column(diagram.arrangement)
        dot.attr(newrank="true", compound="true", ranksep="0.3", nodesep="0.2", labeljust="l")
        dot.attr(
            rankdir="LR" if column.direction == "right" else "TB",
            ordering="out" if column.is_ordered else "",
            fontname=font,
            pad="0.06",
        )
        if len(diagram.boxes) > _MANY_BOXES:
            dot.attr(nslimit="1", mclimit="0.3")
        dot.attr("node", shape="box", fontname=font, margin="0.06,0.02")
        dot.attr("edge", arrowsize="0.6", labelfontname=font, labeldistance="1.3", labelangle="-50")
        self._boxes(dot, None)
        for edge in diagram.edges:
            if edge.drawn:
                self._edge(dot, edge)
        if diagram.heading or diagram.notes:  # last, or the frames would inherit it
            rows = [(Text(" "),), *shapes.heading_rows(diagram.heading, width)]
            rows += shapes.note_rows(diagram.notes, width)
            dot.attr(label=_table(rows, align="center"), labeljust="c")
        return str(dot.source)

    def _boxes(self, dot: graphviz.Digraph, parent: str | None) -> None:
        """Add the boxes of a frame as nodes, and its frames as clusters."""
        for box in self.children[parent]:
            label = _table([*box.rows, *box.caption, *box.beside], box)
            if box.kind == "frame":
                with dot.subgraph(name=f"cluster_{box.id}") as cluster:
                    cluster.attr(label=label, margin=str(shapes.FRAME_MARGIN), **_look(box))
                    self._boxes(cluster, box.id)
            else:
                width, height = (f"{points / 72:.3f}" for points in box.size)
                dot.node(box.id, label, width=width, height=height, **_look(box))

    def _leaf(self, box: str, end: int) -> str:
        """Return the box itself or, for a frame, its first (0) or last (-1) box."""
        while box in self.frames:
            box = self.children[box][end].id
        return box

    def _edge(self, dot: graphviz.Digraph, edge: Edge) -> None:
        attributes = _stroke(edge)
        if edge.source in self.frames:
            attributes["ltail"] = f"cluster_{edge.source}"
        if edge.target in self.frames:
            attributes["lhead"] = f"cluster_{edge.target}"
        if edge.kind == "carry":
            attributes["constraint"] = "false"
        dot.edge(self._leaf(edge.source, -1), self._leaf(edge.target, 0), **attributes)


def _leading_column(arrangement: Arrangement) -> Column:
    """Return the column that comes nearest to an arrangement, as Graphviz has no other."""
    if isinstance(arrangement, Grid):
        return _leading_column(arrangement.cells[0].arrangement)
    return arrangement if isinstance(arrangement, Column) else Column(is_ordered=True)


def _look(box: Box) -> dict[str, str]:
    """Return the attributes that give a box its fill and outline."""
    outline = "highlight" if box.mark == "highlight" else palette.hue_of(box)
    opacity = "80" if box.kind == "frame" and not box.dashed else ""
    return {
        "style": "rounded,filled,dashed" if box.dashed else "rounded,filled",
        "fillcolor": palette.tinted(palette.hue_of(box), palette.tint_of(box)),
        "color": palette.colour(outline) + opacity,
        "penwidth": "2.2" if box.mark else "1.6" if box.opens else "0.9",
    }


def _stroke(edge: Edge) -> dict[str, str]:
    """Return the attributes that give an edge its line and labels."""
    look = {
        "color": palette.colour(edge.mark or "line"),
        "penwidth": "1.8" if edge.mark == "highlight" else "0.9",
    }
    if edge.dotted or edge.kind == "carry":
        look["style"] = "dotted" if edge.dotted else "dashed"
    for name, text in (("headlabel", edge.head), ("taillabel", edge.tail)):
        if text:
            look[name] = _table([(Text(text),)])
    return look


def full_dot(diagram: Diagram, width: float) -> str:
    """Return a diagram as DOT source. Notes are wrapped for a picture of this width."""
    return _DotWriter(diagram).write(width)
