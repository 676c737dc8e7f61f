"""Read models with their custom operators as declared, as far as the models bear that out."""

from collections.abc import Iterator, Mapping, Sequence

from sphinx_onnx.diagnostics import Notice, shorten, suggest
from sphinx_onnx.entries import Declaration
from sphinx_onnx.model.graph import Model, Node
from sphinx_onnx.operators import declaring, table
from sphinx_onnx.reading import reader
from sphinx_onnx.reading.schemas import schema_of
from sphinx_onnx.reading.source import Source
from sphinx_onnx.shapes import sizing
from sphinx_onnx.shapes.contradictions import Suspects, first_contradiction
from sphinx_onnx.wording.spelling import counted, type_text

_MOST_LISTED = 4


def read(
    sources: Sequence[Source], own: Sequence[Declaration], common: Sequence[Declaration]
) -> tuple[list[Model], list[Notice]]:
    """A directive's `own` entries go first. The `common` ones may be meant for other models."""
    models = [reader.read(source) for source in sources]
    if not (own or common):
        return models, []
    own = declaring.checked(own, "operators")
    notices = list(_without_effect(own, [node for m in models for node in _kinds(m)]))
    for position, source in enumerate(sources):
        declared = {
            (node.domain, node.op): found[0]
            for node in _kinds(models[position])
            if table.is_unknown(node) and not node.graphs
            if (found := declaring.matching([*own, *common], node))
        }
        while declared:
            model = reader.read(source, {key: each.standard for key, each in declared.items()})
            if not (fault := _fault(model)):
                models[position] = model
                break
            blamed = {declared[key] for key in fault[0]}
            notices.append(_contradicted(blamed, fault[1]))
            declared = {key: each for key, each in declared.items() if each not in blamed}
    return models, list({notice.topic: notice for notice in notices}.values())


def _nodes(model: Model) -> Iterator[Node]:
    graphs = model.graph, *(function.graph for function in model.functions)
    return (node for graph in graphs for _, node, _ in graph.walk())


def _kinds(model: Model) -> list[Node]:
    """Return one node of each operator."""
    return list({(node.domain, node.op): node for node in _nodes(model)}.values())


def _without_effect(own: Sequence[Declaration], nodes: Sequence[Node]) -> Iterator[Notice]:
    """An entry that only repeats what we know is fine: an older release may have needed it."""
    for entry in own:
        matched = [node for node in nodes if declaring.matching([entry], node)]
        if not matched:
            custom = [declaring.full_name(node) for node in nodes if table.is_unknown(node)]
            nearest = suggest(entry.pattern, custom) if custom else "the model has no unknown one"
            cause = f"no operator matches '{shorten(entry.pattern, 80)}'"
            yield Notice("select", f"operators: {cause}; {nearest}", str(entry))
        elif not any(
            (table.is_unknown(node) and not node.graphs)
            or entry.standard in ("Identity", table.plain_name(node))
            for node in matched
        ):
            name = shorten(declaring.full_name(matched[0]), 80)
            cause = f"'{entry}' is ignored, as {name} is known already or has a body"
            yield Notice("option", f"operators: {cause}; remove it", str(entry))


def _fault(model: Model) -> tuple[Suspects, str] | None:
    for node in _nodes(model):
        if node.declared and (cause := _against_schema(node)):
            return frozenset([(node.domain, node.op)]), f"{_named(node)} {cause}"
    (typed,) = sizing.with_shapes([model], (), ())
    if not (found := first_contradiction(model.graph, typed.graph)):
        return None
    if found.results:
        inferred, stated = map(type_text, found.results)
        cause = f"would give {inferred}, but the file states {stated}"
    else:
        cause = f"could not run on {' and '.join(map(type_text, found.given[:_MOST_LISTED]))}"
    return found.suspects, f"{_named(found.node)} {cause}"


def _against_schema(node: Node) -> str:
    if node.declared == "Identity":
        return "" if any(node.inputs[:1]) and node.outputs else "has no input to pass on"
    schema = schema_of(node.declared, "", node.opset)
    counts: Mapping[str, tuple[int, range]] = {
        "input": (len(node.inputs), schema.input_counts),
        "output": (len(node.outputs), schema.output_counts),
    }
    for noun, (count, allowed) in counts.items():
        if count not in allowed:
            bound = f"at least {allowed[0]}" if count < allowed[0] else f"at most {allowed[-1]}"
            return f"has {counted(count, noun)}, and {node.declared} has {bound}"
    missing = sorted(schema.required.difference(each.name for each in node.attributes))
    return f"lacks the attribute {missing[0]}" if missing else ""


def _named(node: Node) -> str:
    return shorten(f"{node.op} '{node.name or ''.join(node.outputs[:1])}'", 120)


def _contradicted(blamed: set[Declaration], cause: str) -> Notice:
    entries = " or ".join(f"'{each}'" for each in sorted(blamed)[:_MOST_LISTED])
    message = f"operators: {entries} does not fit the model, and is ignored: {cause}"
    return Notice("option", f"{message}; declare another operator, or none", entries)
