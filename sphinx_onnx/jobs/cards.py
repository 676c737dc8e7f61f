"""The product of `onnx-summary`."""

from collections.abc import Sequence

from sphinx_onnx.jobs.products import Card
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.model.graph import Model
from sphinx_onnx.selection.chosen_graph import graph_to_show
from sphinx_onnx.selection.part import choose_part
from sphinx_onnx.summary.card import card_tables
from sphinx_onnx.summary.counts import Counts
from sphinx_onnx.wording.tables import tables_text


def make(models: Sequence[Model], request: Request) -> Card:
    (model,) = models
    shown, options = graph_to_show(model, request.options)
    part = choose_part(shown, options)
    counts = Counts(model, part, options)
    tables, notices = card_tables(counts, request.name), part.notices + counts.measures.notices
    data, idle = counts.data(), counts.measures.idle
    return Card(tables_text(tables), tables=tables, data=data, notices=notices, idle=idle)
