"""One model's row of `onnx-table`, which also serves `onnx-value`."""

from collections.abc import Sequence

from sphinx_onnx.jobs.products import ModelRow
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.model.graph import Model
from sphinx_onnx.selection.chosen_graph import graph_to_show
from sphinx_onnx.selection.part import choose_part
from sphinx_onnx.summary.counts import Counts
from sphinx_onnx.summary.facts import facts_of, input_shapes


def make(models: Sequence[Model], request: Request) -> ModelRow:
    (model,) = models
    shown, options = graph_to_show(model, request.options)
    part = choose_part(shown, options)
    counts = Counts(model, part, options)
    facts = facts_of(counts)
    return ModelRow(
        data={column: value for column, (value, _) in facts.items()},
        texts={column: text for column, (_, text) in facts.items()},
        shapes=input_shapes(counts),
        sized={"dims": [*dict(options.dims)], "inputs": [*dict(options.inputs)]},
        notices=part.notices,
    )
