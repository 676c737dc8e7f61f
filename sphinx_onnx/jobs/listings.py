"""The products of `onnx-text`."""

import dataclasses
from collections.abc import Sequence

from sphinx_onnx.diagnostics import Error, Notice, Subtype, printable
from sphinx_onnx.figure import architecture, tags
from sphinx_onnx.figure.diagram_maker import DiagramMaker
from sphinx_onnx.folding.layered import shows_layers
from sphinx_onnx.jobs import figures, fitting
from sphinx_onnx.jobs.products import Listing
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.labels.dimensions import Dimensions
from sphinx_onnx.layout.geometry import measure
from sphinx_onnx.listing import views
from sphinx_onnx.listing.matrix import matrix_text
from sphinx_onnx.listing.outline import OutlinePlan, Section, outline_text
from sphinx_onnx.model.graph import Graph, Model
from sphinx_onnx.options import Options
from sphinx_onnx.overlays.measures import Sum, measures_of
from sphinx_onnx.reading import reader
from sphinx_onnx.reading.source import Source
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.selection.chosen_graph import graph_to_show
from sphinx_onnx.selection.part import Part, choose_part
from sphinx_onnx.wording import spelling


def make(models: Sequence[Model], request: Request) -> Listing:
    (model,) = models
    shown, options = graph_to_show(model, request.options)
    part = choose_part(shown, options, inline_constants=False)
    # A listing stays one of operators unless asked; in place of a figure it follows the figure.
    if options.view == "outline" or (options.view == "graph" and options.layers == "yes"):
        if shows_layers(part, options):
            part = choose_part(shown, options)
            is_figure = options.view == "outline"
            layout, notices = _as_drawn(model, shown, options) if is_figure else (None, [])
            listing = _listing(outline_text(part, model, options, layout), model, part, options)
            listing.notices += notices
            return listing
        options = dataclasses.replace(options, view="graph")
    write = {"graph": views.graph_text, "io": views.io_text, "matrix": matrix_text}[options.view]
    return _listing(write(part, model, options), model, part, options)


def _as_drawn(
    model: Model, shown: Graph, options: Options
) -> tuple[OutlinePlan | None, list[Notice]]:
    """Return the arrangement and the tags of the figure, if it has any, and its warning."""
    plain = dataclasses.replace(options, insets="no", color_by="", measured=None)
    scene = Scene(shown, plain, prefix=shown.prefix)
    maker = DiagramMaker(model, Dimensions([shown]), measure)
    try:
        figure = maker.figure(scene, fitting.room_for(options, "screen"))
    except Error:  # a listing also stands in for a figure that is past a limit
        return None, []
    scene, diagram, canvas = figure.scene, figure.diagram, figure.canvas
    stops = architecture.stops(diagram, canvas, figure.plan.view.floor_plan)
    sections = [Section(stop.stage, stop.band, stop.nodes) for stop in stops]
    layout = OutlinePlan(
        scene.layered, scene.hierarchy.root, sections, tags.letters(diagram, canvas)
    )
    return layout if sections or layout.tags else None, figures.refusal(scene)


def _listing(text: str, model: Model, part: Part, options: Options) -> Listing:
    """Return the text as a product, followed by the author's words and the overlay's total."""
    groups = options.groups if options.view == "graph" else ()
    given = (*groups, *options.titles, *options.subtitles, *options.notes)
    said = [f"{options.worded(words)}: {', '.join(selector)}" for words, selector in given]
    said = said if options.footnotes else []
    measures = measures_of(model, part, options)
    if quantity := measures.quantity:
        refs = [f"{part.graph.prefix}{index}" for index in part.shown]
        said += quantity.account((quantity.of(refs, refs) or Sum(0)).value)
    lines = [text, *(f"# {printable(line)}" for line in said)]
    wrap_past = 0 if options.view in ("graph", "outline") else None
    return Listing("\n".join(lines), wrap_past, notices=part.notices + measures.notices)


def syntax(source: Source, options: Options) -> Listing:
    """Return the whole model in ONNX's own text syntax, cut to `max-lines`."""
    if options.narrows or options.function or options.hide or options.dims or options.inputs:
        message = "the onnx view prints the whole model as stored; use the graph view for a part"
        raise Error(Subtype.OPTION, message)
    text, left_out = reader.syntax(source, options.functions)
    lines = [printable(line).rstrip() for line in text.split("\n")]
    omitted = (
        ("values of ", left_out.tensors, "tensor"),
        ("metadata of ", left_out.metadata, "node"),
        ("", left_out.functions, "function"),
    )
    footer = [f"# {what}{spelling.counted(n, noun)} left out" for what, n, noun in omitted if n]
    footer += (f"# {name} left out" for name in left_out.parts)
    if len(lines) + len(footer) > options.line_limit:
        kept = max(0, int(options.line_limit) - len(footer) - 1)
        lines[kept:] = [f"# … {spelling.counted(len(lines) - kept, 'more line')} (max-lines)"]
    return Listing("\n".join([*lines, *footer]), wrap_past=0)
