"""The Python calls. They need no Sphinx project."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sphinx_onnx import workers
from sphinx_onnx.commands import TABLE
from sphinx_onnx.diagnostics import Error, Place, Subtype, own_bugs, spelt_for
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.formats import JobResult
from sphinx_onnx.jobs.products import Card, ModelRow
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.jobs.tabling.naming import at_revision, names_of, working_path
from sphinx_onnx.jobs.tabling.table import TableMember, about, make_table, row_options
from sphinx_onnx.options import parse_options
from sphinx_onnx.output.engine import Engine
from sphinx_onnx.reading import committed, extras, file_states, files, globs, overlays
from sphinx_onnx.reading.paths import user_path
from sphinx_onnx.reading.source import NO_MODEL, Source
from sphinx_onnx.results import Comparison, Figure, ModelTable, Summary
from sphinx_onnx.snippets import cells, client

_ENGINE = Engine()


def _source_of(model: object, is_diff: bool) -> Source:
    if isinstance(model, Source):
        return model
    if address := committed.address_of(model):
        return committed.from_address(_ENGINE.cache, address, is_diff)
    if files.is_path(model):
        if is_diff and files.is_null(model):
            return NO_MODEL
        return files.from_file(user_path(model), os.fsdecode(model), is_diff)
    from sphinx_onnx.reading import objects  # imports onnx, which a path does not need here

    return files.from_bytes(objects.serialize(model), is_diff)


def _path_of(model: "str | os.PathLike[str]") -> Path:
    address = committed.address_of(model)
    return user_path(address.path if address else model)


@own_bugs()
def _from_script(model: object, variables: tuple[str, ...] = ("model",)) -> Sequence[object]:
    script = cells.split_script(os.fsdecode(model)) if files.is_path(model) else None
    if script is None or committed.address_of(model):
        return [model]
    path, function = script
    cell = cells.script_cell(Path(file_states.full_path(user_path(path))), path)
    run = cells.Run((cell,), (function,) if function else variables, calls=bool(function))
    return client.execute(run, client.interpreter_key(), client.DEFAULT_TIMEOUT).values


def make_request(command: str, models: Sequence[object], given: Mapping[str, object]) -> Request:
    with own_bugs():
        options = parse_options(command, given)
        if options.overlay != "":
            is_path = isinstance(options.overlay, str)
            measured = (
                overlays.from_file(user_path(options.overlay), options.overlay)
                if is_path
                else overlays.from_mapping(options.overlay)
            )
            options = dataclasses.replace(options, overlay="", measured=measured)
    is_diff = TABLE[command].models > 1
    variables = ("before", "after") if is_diff and len(models) == 1 else ("model",)
    found = [each for model in models for each in _from_script(model, variables)]
    if is_diff and len(found) != 2:
        message = "a diff needs two models; give both, or one script that assigns before and after"
        raise Error(Subtype.OPTION, message)
    sources = tuple(_source_of(model, is_diff) for model in found)
    name = files.name_of(_path_of(model) for model in found if files.is_path(model))
    return Request(command, options, sources, name=name)


def _listed(models: object) -> list[tuple[Path, object]]:
    """Return each model that paths, patterns or objects stand for, after a path that names it."""
    if isinstance(models, Mapping):
        raise Error(Subtype.OPTION, "the models are a dict; give a path, a pattern or a list")
    if isinstance(models, str | bytes) or not isinstance(models, Iterable):
        models = [models]
    found: dict[Path, object] = {}
    for position, model in enumerate(models, 1):
        if not files.is_path(model):
            found[Path(f"model {position}")] = model
        elif address := committed.address_of(model):
            found[at_revision(working_path(address), address.revision)] = model
        elif query := globs.query_of(user_path(model)):
            for path in globs.models_in(query, os.fsdecode(model)):
                found[Path(file_states.full_path(path))] = path
        else:
            found[Path(file_states.full_path(user_path(model)))] = model
    if not found:
        raise Error(Subtype.OPTION, "there is no model; give a path, a pattern or a list of them")
    return list(found.items())


@own_bugs()
def table_result(
    models: object, given: Mapping[str, object], engine: Engine, place: Place = "python"
) -> JobResult:
    """Make a table of models, and issue its warnings. Raise only if no model can be read."""
    options, listed = parse_options("table", given), _listed(models)
    for_each, said, sheet, members = row_options(options), [], None, []
    try:
        sheet = extras.from_file(user_path(options.extra), options.extra) if options.extra else None
    except Error as error:  # a bad file costs its columns, and not the table
        said.append(error.told(place))

    def row_of(model: object) -> ModelRow | Error:
        try:
            request = Request("table", for_each, (_source_of(model, False),))
            return producer.produce(request, engine.cache)[0].of_kind(ModelRow)
        except Error as error:
            return error

    with workers.in_threads(row_of, (model for _, model in listed)) as futures:
        rows = [future.result() for future in futures]
    if isinstance(rows[0], Error) and all(isinstance(row, Error) for row in rows):
        raise rows[0]
    paths = [path for path, _ in listed]
    for name, path, row in zip(names_of(paths), paths, rows):
        told = [row.told(place)] if isinstance(row, Error) else [n.message for n in row.notices]
        said += (about(name) + message for message in told)
        members.append(TableMember(name, path, None if isinstance(row, Error) else row))
    table = make_table(members, options, sheet)
    for message in (*said, *(notice.message for notice in table.notices)):
        warnings.warn(spelt_for(place, message), stacklevel=4)
    return JobResult(Request("table", options, (), name="models"), table, engine, lambda _: None)


def _with_view(options: Mapping[str, object], view: str, other_call: str) -> dict[str, object]:
    if options.get("view") is not None and parse_options("tree", options).view != view:
        raise Error(Subtype.OPTION, f"this call gives the {view} view only; call {other_call}")
    return {**options, "view": view}


def draw(model: object, **options: object) -> Figure:
    """Draw a model. The options are those of ``onnx-dot``."""
    return Figure(JobResult.done(make_request("dot", [model], options), _ENGINE))


def draw_tree(model: object, **options: object) -> Figure:
    """Draw a model's decision trees. The options are those of ``onnx-tree``."""
    request = make_request("tree", [model], _with_view(options, "figure", "tree_to_text"))
    return Figure(JobResult.done(request, _ENGINE))


def to_text(model: object, **options: object) -> str:
    """List a model. The options are those of ``onnx-text``."""
    return JobResult.done(make_request("text", [model], options), _ENGINE).text


def tree_to_text(model: object, **options: object) -> str:
    """List a model's decision trees. The options are those of ``onnx-tree``."""
    request = make_request("tree", [model], _with_view(options, "text", "draw_tree"))
    return JobResult.done(request, _ENGINE).text


def summarize(model: object, **options: object) -> Summary:
    """Count a model's parameters and work. The options are those of ``onnx-summary``."""
    product = JobResult.done(make_request("summary", [model], options), _ENGINE).product.of_kind(
        Card
    )
    data = product.data
    counts = data["parameters"], data["weight_bytes"], data["macs"]
    return Summary(*counts, product.text, data, product.tables)


def tabulate(models: object, **options: object) -> ModelTable:
    """List models, one a row, from paths or patterns. The options are those of ``onnx-table``."""
    return ModelTable(table_result(models, options, _ENGINE))


def compare(before: object, after: object, **options: object) -> Comparison:
    """Compare two models. The options are those of ``onnx-diff``."""
    request = make_request("diff", [before, after], options)
    return Comparison(request, JobResult.done(request.as_text(), _ENGINE))
