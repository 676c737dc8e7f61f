"""The figure of a graph."""

import dataclasses
import functools
import itertools
import math
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sphinx_onnx.diagram.arrangement import WrappedRows
from sphinx_onnx.diagram.diagram import (
    FRAME_MARGIN,
    PAGE_WIDTH,
    Diagram,
    Measure,
    Room,
    Text,
)
from sphinx_onnx.figure import alt_text, colouring, gridding, insets, tags
from sphinx_onnx.figure.boxes import sketch
from sphinx_onnx.figure.candidates import Candidate
from sphinx_onnx.figure.canvas import Canvas, Memory
from sphinx_onnx.figure.demands import too_many_boxes
from sphinx_onnx.figure.planner import Planner
from sphinx_onnx.figure.plans import Plan
from sphinx_onnx.figure.styles import Style, ladder
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.labels.dimensions import Dimensions
from sphinx_onnx.labels.operator_labels import Label
from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import Function, Model
from sphinx_onnx.options import Options
from sphinx_onnx.overlays.measures import Measures
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.scene.views import Twin, View
from sphinx_onnx.selection.omissions import left_out, omissions

_MOST_INSETS = 2
_BESIDE_ROWS, _UNDER_ROWS = 14, 32  # for margins, and a line of notes


@dataclass
class TracedDiagram:
    """A diagram, with the nodes behind each of its boxes."""

    diagram: Diagram
    canvas: Canvas
    scene: Scene
    maker: "DiagramMaker"
    plan: Plan
    insets: Sequence["TracedDiagram"] = ()

    @property
    def insides(self) -> dict[str, Callable[[], "TracedDiagram"]]:
        """Return, by the id of each closed box, a function that draws its inside."""

        def inside(view: Callable[[], View]) -> TracedDiagram:
            return self.maker.inside(view())

        return {box: functools.partial(inside, view) for box, view in self.canvas.closed.items()}


@dataclass
class DiagramMaker:
    """Makes the pictures of one model: the figure, and the insides of its closed boxes."""

    model: Model
    dims: Dimensions
    measure: Measure
    id_prefix: str = "n"
    measures: Measures = field(default_factory=Measures)
    rows_in: Room | None = None  # a room that the figure may fill with several rows
    _memory: Memory = field(default_factory=Memory, init=False)
    _trials: dict[Plan, TracedDiagram] = field(default_factory=dict, init=False)

    def figure(self, scene: Scene, room: Room) -> TracedDiagram:
        """Return the diagram of a scene, opened as the options ask and as far as fits."""
        view = View.of(scene)
        # What `open` shows keeps its place in the bands, however long the page gets.
        bands = view.floor_plan and view.floor_plan.bands
        may_grow = bands and scene.opened and not scene.options.fit
        planner = self._planner(view, room._replace(height=math.inf) if may_grow else room)
        plan = planner.plan()
        if plan.view.floor_plan and not planner.fits(plan):
            if plan.view.floor_plan.bands and not scene.is_low:
                return self.figure(scene.rearranged(scene.options.arrange, is_low=True), room)
            if scene.options.arrange == "auto":
                return self.figure(scene.rearranged("column"), room)
        is_cramped = scene.options.depth == "auto" and plan.hides_spans
        if is_cramped and not scene.hierarchy.folds and scene.options.folds:
            plan = self._planner(
                View.of(dataclasses.replace(scene, always_folds=True)), room
            ).plan()
        return self._with_insets(self._finish(plan), room)

    def _with_insets(self, figure: TracedDiagram, room: Room) -> TracedDiagram:
        """Return the figure with the insets that are asked for or, by default, as many as fit."""
        scene, options = figure.scene, figure.scene.options
        is_auto = options.insets == "auto"
        is_plain = options.direction or scene.marks or options.depth != "auto" or not scene.units
        if options.insets == "no" or (is_auto and is_plain):
            return figure
        picked = scene.part.authored.inset
        kinds = insets.recurring(figure.canvas.blocks, figure.plan.opened, scene, picked)
        whole, drawn = figure.diagram, list[tuple[insets.Recurring, TracedDiagram]]()
        for kind in kinds[
            : _MOST_INSETS if is_auto else len(string.ascii_uppercase) * bool(picked)
        ]:
            inset = self._inset(figure, kind.block, f"i{len(drawn)}n", room.width)
            longer = insets.with_insets(
                figure.diagram, scene, [(k, i.diagram) for k, i in (*drawn, (kind, inset))]
            )
            width, height = self.measure(longer)
            if not is_auto or (width <= room.width and height <= room.height):
                whole, drawn = longer, [*drawn, (kind, inset)]
        whole.alt += alt_text.describe_insets(whole)
        return dataclasses.replace(figure, diagram=whole, insets=[inset for _, inset in drawn])

    def _inset(
        self, figure: TracedDiagram, block: Block, prefix: str, width: float
    ) -> TracedDiagram:
        """Return one block, open to its layers, in a row if that is no wider than `width`."""
        scene = figure.scene
        view = View(scene, block, {node: [Twin(scene, node)] for node in block.nodes}, block.path)
        opened = frozenset(inner for inner in block.walk() if inner.kind != "op")
        maker = DiagramMaker(self.model, self.dims, self.measure, prefix)
        letters = tags.letters(figure.diagram, figure.canvas)
        rows = ((style, "right") for style in ladder("inset"))
        for style, direction in (*rows, (Style(is_bare=True), "down")):
            inset = maker._picture(Plan(view, opened, style), direction)
            insets.shrink_terminals(inset.diagram, inset.scene, letters)
            if self.measure(inset.diagram)[0] <= width - 2 * FRAME_MARGIN:
                break
        return inset

    def whole(self, scene: Scene, style: Style) -> TracedDiagram:
        """Return the diagram of a scene with every block open, whatever its size."""
        return self._finish(self._planner(View.of(scene), Room()).whole(style))

    def reopened(
        self, picture: TracedDiagram, room: Room, wanted: Callable[[Candidate], bool]
    ) -> TracedDiagram | None:
        """Return the same view with what is wanted open, or None if that does not fit."""
        plan = self._planner(picture.plan.view, room).opening(wanted)
        return self._finish(plan) if plan else None

    def inside(self, view: View) -> TracedDiagram:
        """Return the diagram of a box's inside: as long as it needs, but no wider than the page."""
        is_flat = view.block.kind == "span" and all(c.kind == "op" for c in view.block.children)
        plan = Plan(view) if is_flat else self._planner(view, Room(layouts=5)).plan()
        for style in ladder("inside") if view.scene.options.direction != "right" else ():
            if self.measure(self._picture(plan).diagram)[0] <= PAGE_WIDTH:
                break
            plan = plan._replace(style=style)
        return self._finish(plan)

    def _planner(self, view: View, room: Room) -> Planner:
        return Planner(view, lambda plan: self._picture(plan).diagram, self.measure, room)

    def _picture(self, plan: Plan, direction: str = "") -> TracedDiagram:
        """Return a plan's diagram with its colours, legend and remarks. It is drawn once."""
        if plan in self._trials:
            return self._trials[plan]
        view, options = plan.view, plan.view.scene.options
        canvas = Canvas(
            self.dims,
            self._memory,
            plan.style,
            direction or options.direction or "down",
            self.id_prefix,
        )
        canvas.has_bands = bool(view.floor_plan and view.floor_plan.bands)
        canvas.detail = options.detail
        sketch(view, plan.contents, canvas)
        if not canvas.boxes:
            canvas.add("group", Label("no nodes"), None)
        diagram = canvas.diagram()
        mode = options.color_by or ("none" if view.scene.marks else "")
        diagram.legend += colouring.paint(canvas, diagram, mode, self.measures, view)
        diagram.legend += [(Text(text),) for text in self.dims.legend(canvas.letters)]
        if view.is_root:
            tags.tag(diagram, tags.sources(diagram, canvas, view))
            if view.floor_plan:
                gridding.arrange(diagram, canvas, view.floor_plan)
            part = view.scene.part.base or view.scene.part
            precisions = view.scene.counts.precisions
            if len(precisions) == 1 and precisions != {"float32"}:
                diagram.remarks.append(f"weights: {min(precisions)}")
            diagram.remarks += omissions(part, self.model)
            diagram.remarks += left_out(part, self._uncalled(options), False, weights=True)
            unshown = itertools.filterfalse(part.links.__contains__, range(len(part.flow.nodes)))
            diagram.hidden[:0] = map(view.scene.ref, unshown)
            if room := self.rows_in:
                width, height = room.width - _BESIDE_ROWS, room.height - _UNDER_ROWS
                diagram.arrangement = WrappedRows(
                    width=width, height=height, least_share=room.least_share
                )
        return self._trials.setdefault(plan, TracedDiagram(diagram, canvas, view.scene, self, plan))

    def _uncalled(self, options: Options) -> list[Function]:
        """Return the functions that no node of the main graph calls, if all of it is shown."""
        if options.function or options.narrows or not self.model.functions:
            return []
        nodes = (inner for node in self.model.graph.nodes for inner in node.with_inner())
        called = {node.function for node in nodes}
        return [function for function in self.model.functions if function.name not in called]

    def _finish(self, plan: Plan) -> TracedDiagram:
        """Return the chosen plan's diagram with its alt text, and forget the other trials."""
        picture = self._picture(plan)
        self._trials.clear()
        if len(picture.diagram.boxes) > 2 * limits.MAX_BOXES:  # inputs, outputs and weights too
            raise too_many_boxes()
        picture.diagram.alt = alt_text.describe(picture.diagram, picture.canvas, plan.view)
        return picture
