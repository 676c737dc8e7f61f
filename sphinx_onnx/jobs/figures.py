"""The product of `onnx-dot`, and what all figures share."""

import dataclasses
from collections.abc import Sequence

from sphinx_onnx.diagnostics import Notice, shorten
from sphinx_onnx.diagram.diagram import Diagram
from sphinx_onnx.figure.colouring import given_colours
from sphinx_onnx.figure.diagram_maker import DiagramMaker, TracedDiagram
from sphinx_onnx.jobs import fitting
from sphinx_onnx.jobs.products import Drawing
from sphinx_onnx.jobs.request import Medium, Request
from sphinx_onnx.labels.dimensions import Dimensions
from sphinx_onnx.layout.geometry import measure
from sphinx_onnx.model.graph import Model
from sphinx_onnx.options import Options
from sphinx_onnx.output.shaping import picture_of
from sphinx_onnx.output.svg import condensed
from sphinx_onnx.overlays.measures import Measures, measures_of
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.selection.chosen_graph import graph_to_show
from sphinx_onnx.selection.part import choose_part
from sphinx_onnx.viewer.view_data import Traced, ViewData

_ROW_BONUS = 1.4


def _dot_source(diagram: Diagram, options: Options) -> str:
    from sphinx_onnx.output import dot  # HTML builds are spared its imports

    if options.arrange == "graphviz":
        return dot.free_dot(diagram, options.theme, fitting.given_size(options))
    return dot.placed_dot(diagram, options.theme)


def drawing_of(
    diagram: Diagram, traced: Sequence[Traced], options: Options, medium: Medium
) -> Drawing:
    """Return the product for a diagram. `traced` are its parts, as the viewer explores them."""
    if not options.footnotes:
        diagram.heading, diagram.remarks = [], []
    size, room = measure(diagram), fitting.room_for(options, medium)
    diagram.colours = given_colours(options)
    is_editable = options.editable and medium != "viewer"
    picture = picture_of(diagram)._replace(theme=options.theme, is_editable=is_editable)
    picture = fitting.fitted(picture, options, room)
    if options.arrange == "graphviz":  # our picture stands in if Graphviz fails
        return Drawing(picture, _dot_source(diagram, options), data=diagram.data())
    notices = fitting.misfit(size, options, room)
    if medium == "viewer":  # only a page is made of it
        return Drawing(condensed(picture), viewer=ViewData(diagram, traced).json(), notices=notices)
    dot = _dot_source(diagram, options) if medium == "screen" else ""
    return Drawing(picture, dot, data=diagram.data(), notices=notices)


def make(models: Sequence[Model], request: Request) -> Drawing:
    """Return a model's figure. In a wide room it runs down or right, whichever tells more."""
    (model,), medium = models, request.medium
    shown, options = graph_to_show(model, request.options)
    room = fitting.room_for(options, medium)

    is_measured = options.measured or options.color_by
    whole = choose_part(shown, options) if is_measured else None
    measures = measures_of(model, whole, options) if whole else Measures()

    def drawn(direction: str) -> TracedDiagram:
        scene = Scene(shown, dataclasses.replace(options, direction=direction), prefix=shown.prefix)
        maker = DiagramMaker(model, Dimensions([shown]), measure, measures=measures)
        maker.rows_in = room if direction == "right" and not options.direction else None
        return maker.figure(scene, room)

    def merit(picture: TracedDiagram) -> tuple[float, int, float]:
        """A row uses a wide room, so it wins unless it tells much less."""
        diagram = picture.diagram
        boxes = len(diagram.boxes) * (_ROW_BONUS if picture.canvas.direction == "right" else 1)
        share = room.share(measure(diagram))
        return -max(1, share), round(boxes), -share

    turns = fitting.may_turn(options)
    picture = drawn(options.direction)
    floor_plan = picture.plan.view.floor_plan
    if turns and not (floor_plan and (floor_plan.bands or options.arrange != "auto")):
        picture = max(drawn("right"), picture, key=merit)
    measures.notices += refusal(picture.scene)
    product = drawing_of(picture.diagram, [picture], options, medium)
    product.notices += (*picture.scene.part.notices, *picture.scene.conflicts, *measures.notices)
    product.idle = _idle_remarks(picture) + measures.idle
    return product


def refusal(scene: Scene) -> list[Notice]:
    """Return a warning if the arrangement that was asked for does not apply."""
    cause, name = scene.hierarchy.refusal, scene.options.arrange
    message = f"arrange: {name} does not suit this model, as {cause}; leave it out"
    return [Notice("layout", message)] if cause else []


def _idle_remarks(picture: TracedDiagram) -> list[str]:
    """Return a remark for each title, group, `open` or `collapse` that had no effect."""
    scene, given = picture.scene, picture.canvas.given_texts
    idle = [
        f"{option}: '{shorten(text, 60)}' has no box: it is not shown, or has one already"
        for option, text, *_ in scene.part.authored.remarks
        if option != "notes" and text not in given
    ]
    if scene.options.open and scene.opened.isdisjoint(picture.plan.opened):
        idle.append("open: nothing that could open lies wholly in it")
    part = scene.part
    drawn = {name for nesting in part.groups.values() for name in nesting}
    idle += (
        f"groups: '{shorten(name, 60)}' has no node that this figure shows"
        for name, nodes in part.authored.groups.items()
        if nodes and name not in drawn and not part.conflicts
    )
    if scene.options.collapse and not any(map(scene.can_open, scene.placement.collapsed)):
        idle.append("collapse: nothing that could open lies wholly in it")
    return idle
