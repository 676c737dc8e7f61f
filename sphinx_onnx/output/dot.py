"""A Diagram as DOT. It has our positions, which `neato -n2` keeps and `dot` ignores."""

import collections
import html
import itertools
import math
from collections.abc import Sequence

import graphviz

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.diagram import diagram as shapes
from sphinx_onnx.diagram import metrics, palette
from sphinx_onnx.diagram.arrangement import Arrangement, Column, Grid
from sphinx_onnx.diagram.diagram import Box, Diagram, Edge, Row, Text
from sphinx_onnx.diagram.shades import Shades, shades_of
from sphinx_onnx.layout.column.frames import TITLE_INSET
from sphinx_onnx.layout.geometry import lay_out
from sphinx_onnx.layout.grid import BAND_MARGIN
from sphinx_onnx.layout.sheet import Point, Rect
from sphinx_onnx.output.picture import Polyline, curve_of, towards

_MANY_BOXES = 200
_TIGHT = 'cellspacing="0" cellpadding="0"'
_ARROW, _CORNER = 6.0, 5.0
_SIGNS = {"⊕": "+", "⊗": "×"}  # the node is the circle
_TAG_PORTS = ("w", "e", "nw", "ne", "sw", "se")
_Attributes = dict[str, str]


def _inches(points: float) -> str:
    return f"{points / 72:.3f}"


def escaped(text: str) -> str:
    """Return text that stays text in an HTML-like label, where Graphviz expands backslashes."""
    return html.escape(printable(text), quote=False).replace('"', "&quot;").replace("\\", "\\\\")


class _Look:
    """Writes labels and strokes in the colours of a theme."""

    def __init__(self, shades: Shades) -> None:
        self.shades = shades

    def colour(self, name: str) -> str:
        return self.shades.line[name]

    def _markup(self, run: Text, box: Box | None = None) -> str:
        """Return a run of text as part of an HTML-like label."""
        text = f"<b>{escaped(run.text)}</b>" if shapes.is_bold(run) else escaped(run.text)
        colour = self.shades.text[palette.text_colour(run, box)]
        return f'<font point-size="{shapes.font_size(run)}" color="{colour}">{text}</font>'

    def table(self, rows: Sequence[Row], box: Box | None = None, align: str = "left") -> str:
        """Return rows of text as an HTML-like label, with the box's keys before the first."""
        keys = [self._markup(Text(key, "strong", "paper")) for key in (box.keys if box else ())]
        first = "".join(f'<td width="10" bgcolor="{self.colour("ink")}">{k}</td>' for k in keys)
        first += '<td width="3"></td>' * bool(keys)
        rest = f'<td colspan="{len(keys) + 1}"></td>' * bool(keys)
        cells = ("".join(self._markup(run, box) for run in row if run.text) for row in rows)
        body = "".join(
            f'<tr>{rest if number else first}<td align="{align}">{cell}</td></tr>'
            for number, cell in enumerate(cells)
        )
        return f'<<table border="0" {_TIGHT}>{body or "<tr><td></td></tr>"}</table>>'

    def box(self, box: Box) -> _Attributes:
        """Return the attributes that give a box its fill and outline."""
        hue = "tag" if box.kind == "tag" else palette.hue_of(box)
        opacity = "80" if box.kind == "frame" and not box.dashed else ""
        return {
            "style": "rounded,filled,dashed" if box.dashed else "rounded,filled",
            "fillcolor": self.shades.fill(hue, palette.tint_of(box)),
            "color": self.colour("highlight" if box.mark == "highlight" else hue) + opacity,
            "penwidth": "2.2" if box.mark else "1.6" if box.opens else "0.9",
        }

    def sign(self, box: Box) -> _Attributes:
        """Return the attributes of a box that is a circle."""
        run = Text(_SIGNS.get(box.sign, box.sign), "strong", "tag" * box.sign.isalpha())
        return {"shape": "circle", "fixedsize": "shape", "label": self.table([(run,)])}

    def edge(self, edge: Edge) -> _Attributes:
        """Return the attributes of an edge's line and labels. A tag has only its letter."""
        if edge.tag:
            ring = f'color="{self.colour("tag")}" bgcolor="{self.colour("paper")}" style="rounded"'
            cell = f'<td border="0" width="9">{self._markup(Text(edge.tag, "strong", "tag"))}</td>'
            label = f"<<table {ring} {_TIGHT}><tr>{cell}</tr></table>>"
            unseen = {"color": "transparent", "arrowhead": "none", "weight": "0"}
            return unseen | {"headlabel": label, "labelangle": "0", "labeldistance": "0.3"}
        look = {
            "color": self.colour(edge.mark or "line"),
            "penwidth": "1.8" if edge.mark == "highlight" else "0.9",
        }
        if edge.dotted or edge.kind == "carry":
            look["style"] = "dotted" if edge.dotted else "dashed"
        for name, text in (("headlabel", edge.head_label), ("taillabel", edge.tail)):
            if text:
                look[name] = self.table([(Text(text),)])
        return look


class _Places:
    """Writes where things lie in our layout, with y running up as Graphviz has it."""

    def __init__(self, diagram: Diagram) -> None:
        _, self._height, self.sheet = lay_out(diagram)

    def _point(self, point: Point) -> str:
        return f"{point[0]:.1f},{self._height - point[1]:.1f}"

    def cluster(self, rect: Rect, inset: Point, label: Point) -> _Attributes:
        """Place a cluster, and its label of size `label` at a distance from the top left."""
        corners = (rect.left, rect.bottom), (rect.right, rect.top)
        middle = rect.left + inset[0] + label[0] / 2, rect.top + inset[1] + label[1] / 2
        return {"bb": ",".join(map(self._point, corners)), "lp": self._point(middle)}

    def node(self, box: Box) -> _Attributes:
        rect, labels = self.sheet.rects[box.id], self.sheet.labels
        width, height = _inches(rect.right - rect.left), _inches(rect.bottom - rect.top)
        place = {"pos": self._point(rect.middle), "width": width, "height": height}
        outside = labels.get(("note", box.id)) or labels.get(("caption", box.id))
        return place | ({"xlp": self._point(outside.middle)} if outside else {})

    def edge(self, number: int, edge: Edge) -> _Attributes:
        labels, rects = self.sheet.labels, self.sheet.rects
        names = {"head": "head_lp", "tag": "head_lp", "tail": "tail_lp"}
        place = {
            name: self._point(rect.middle)
            for end, name in names.items()
            if (rect := labels.get((end, number)))
        }
        route = self.sheet.routes.get(number) or [
            rects[edge.source].middle,
            rects[edge.target].middle,
        ]
        *corners, tip = route
        corners.append(towards(tip, corners[-1], min(_ARROW, math.dist(corners[-1], tip))))
        curve = curve_of(Polyline(corners, "line", radius=_CORNER))
        return place | {"pos": f"e,{' '.join(map(self._point, (tip, *curve)))}"}


class _DotWriter:
    def __init__(self, diagram: Diagram, theme: str, places: _Places | None) -> None:
        self.diagram, self.places = diagram, places
        self.look = _Look(shades_of(theme, diagram.colours))
        self.children: dict[str | None, list[Box]] = collections.defaultdict(list)
        for box in diagram.boxes:
            self.children[box.parent].append(box)
        self.frames = {box.id for box in diagram.boxes if box.kind == "frame"}
        letters = dict.fromkeys(edge.tag for edge in diagram.edges if edge.tag)
        self.tag_ports = dict(zip(letters, itertools.cycle(_TAG_PORTS)))

    def write(self, room: Point | None = None) -> str:
        """Return the source. With a `room` in points, the drawing shrinks to fit it."""
        diagram, font = self.diagram, metrics.FONT_FAMILY
        dot, column = graphviz.Digraph(), _leading_column(diagram.arrangement)
        dot.attr(newrank="true", compound="true", ranksep="0.3", nodesep="0.2", labeljust="l")
        dot.attr(
            rankdir="LR" if column.direction == "right" else "TB",
            ordering="out" if column.is_ordered else "",
            fontname=font,
            pad="0.06",
            bgcolor=self.look.colour("paper"),
            size=",".join(map(_inches, room)) if room else None,
        )
        if len(diagram.boxes) > _MANY_BOXES:
            dot.attr(nslimit="1", mclimit="0.3")
        dot.attr("node", shape="box", fontname=font, margin="0.06,0.02")
        dot.attr("edge", arrowsize="0.6", labelfontname=font, labeldistance="1.3", labelangle="-50")
        if self.places:
            self._bands(dot, self.places)
        self._boxes(dot, None)
        for number, edge in enumerate(diagram.edges):
            if edge.drawn:
                self._edge(dot, number, edge)
        if diagram.heading or diagram.notes:  # last, or the frames would inherit it
            width = lay_out(diagram).width
            rows = [(Text(" "),), *shapes.heading_rows(diagram.heading, width)]
            rows += shapes.note_rows(diagram.notes, width)
            dot.attr(label=self.look.table(rows, align="center"), labeljust="c")
        return str(dot.source)

    def _bands(self, dot: graphviz.Digraph, places: _Places) -> None:
        """Add each band as a cluster with no nodes, so that `dot` leaves it out."""
        fill = self.look.shades.fill("neutral", 0.07)
        for band, rect in places.sheet.bands.items():
            rows: list[Row] = [(Text(word),) for word in band.words]
            place = places.cluster(rect, (BAND_MARGIN, 3), shapes.text_size(rows))
            with dot.subgraph(name=f"cluster_band{band.row}") as cluster:
                cluster.attr(label=self.look.table(rows), style="filled", color=fill, **place)

    def _boxes(self, dot: graphviz.Digraph, parent: str | None) -> None:
        """Add the boxes of a frame as nodes, and its frames as clusters."""
        look, places = self.look, self.places
        for box in self.children[parent]:
            if box.kind == "frame":
                with dot.subgraph(name=f"cluster_{box.id}") as cluster:
                    label = look.table(box.rows, box)
                    cluster.attr(label=label, margin=str(shapes.FRAME_MARGIN), **look.box(box))
                    if places:
                        rect = places.sheet.rects[box.id]
                        cluster.attr(**places.cluster(rect, TITLE_INSET, box.title_size))
                    self._boxes(cluster, box.id)
                continue
            around = [*box.caption, *box.beside]
            is_roomy = not (places or box.sign)  # a box that has its place cannot grow
            own = {"label": look.table([*box.rows, *around * is_roomy], box)}
            if around and not is_roomy:  # `dot` may put it anywhere, so a shape says whose it is
                first = around[0] if around[0][0].hue else (Text("→ "), *around[0])
                own["xlabel"] = look.table([first, *around[1:]])
            own |= dict(zip(("width", "height"), map(_inches, box.size)))
            own |= look.sign(box) if box.sign else {}
            dot.node(box.id, **own | look.box(box) | (places.node(box) if places else {}))

    def _leaf(self, box: str, end: int) -> str:
        """Return the box itself or, for a frame, its first (0) or last (-1) box."""
        while box in self.frames:
            box = self.children[box][end].id
        return box

    def _edge(self, dot: graphviz.Digraph, number: int, edge: Edge) -> None:
        attributes = self.look.edge(edge) | (self.places.edge(number, edge) if self.places else {})
        if edge.source in self.frames:
            attributes["ltail"] = f"cluster_{edge.source}"
        if edge.target in self.frames:
            attributes["lhead"] = f"cluster_{edge.target}"
        if edge.tag:
            attributes["headport"] = self.tag_ports[edge.tag]
        if edge.kind == "carry":
            attributes["constraint"] = "false"
        dot.edge(self._leaf(edge.source, -1), self._leaf(edge.target, 0), **attributes)


def _leading_column(arrangement: Arrangement) -> Column:
    """Return the column that comes nearest to an arrangement, as Graphviz has no other."""
    if not isinstance(arrangement, Grid):
        return arrangement if isinstance(arrangement, Column) else Column(is_ordered=True)
    return Column() if arrangement.bands else _leading_column(arrangement.cells[0].arrangement)


def placed_dot(diagram: Diagram, theme: str) -> str:
    """Return a diagram as DOT source, with the places that our layout gives."""
    return _DotWriter(diagram, theme, _Places(diagram)).write()


def free_dot(diagram: Diagram, theme: str, room: Point | None) -> str:
    """Return DOT source for `dot` to lay out. With a `room` in points, it shrinks to fit that."""
    return _DotWriter(diagram, theme, None).write(room)
