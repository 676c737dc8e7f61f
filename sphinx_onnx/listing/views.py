"""The `graph` and `io` views: one operator, or one input, a line."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.listing.links import ListedLine, draw_links
from sphinx_onnx.model.graph import Function, Graph, Model
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.operators.products import runs_reversed
from sphinx_onnx.options import Options
from sphinx_onnx.selection.omissions import left_out, omissions
from sphinx_onnx.selection.part import Part, choose_part, sources_of
from sphinx_onnx.wording import spelling

_MAX_INDENT = 8
Alias = Callable[[str], str]  # how a value's name is written
_Defined = collections.ChainMap[str, ListedLine]


def _name(name: str) -> str:
    return shorten(name, spelling.NAME_WIDTH) if name else '""'


def typed(name: str, graph: Graph, options: Options, alias: Alias = _name) -> str:
    found = graph.types.get(name) if options.shapes else None
    return f"{alias(name)}: {spelling.type_text(found)}" if found else alias(name)


def chain_order(part: Part) -> list[tuple[int, int]]:
    """Return each node and its indent. A chain is indented past the longer one that it joins."""
    before = sources_of(part.links)
    depth: dict[int, int] = {}
    for index in part.shown:
        before[index].sort(key=lambda source: -depth.get(source, 0))
        depth[index] = 1 + max((depth.get(source, 0) for source in before[index]), default=0)
    read = {source for sources in before.values() for source in sources}
    ends = [index for index in part.shown if index not in read]
    order = postorder([*ends, *part.shown], before.__getitem__)
    indents: dict[int, int] = {}
    for index in reversed(order):
        indent = indents.setdefault(index, 0)
        for source in before[index]:
            wanted = min(_MAX_INDENT, indent + (source != before[index][0]))
            indents[source] = min(indents.get(source, wanted), wanted)
    return [(index, indents[index]) for index in order]


def _weight_text(name: str, graph: Graph) -> str:
    tensor = graph.weights[name]
    values = f" = {spelling.tensor_values(tensor)}" if spelling.is_small(tensor) else ""
    default = "  (default of an input)" if name in graph.defaults else ""
    return f"weight {_name(name)}: {spelling.type_text(tensor.type)}{values}{default}"


def node_text(part: Part, index: int, options: Options, alias: Alias = _name) -> str:
    node = part.flow.nodes[index]
    arguments = []
    passed: dict[int, list[str]] = {}  # by slot, through hidden nodes
    for link in part.links.get(index, ()):
        if link.via == "hidden":
            passed.setdefault(link.slot, []).append(alias(link.value))
    for slot, (producer, name) in enumerate(zip(part.flow.producers[index], node.inputs)):
        tensor = part.flow.stored(producer, name)
        joined = passed.get(slot)
        if tensor and producer in part.plumbing and spelling.is_small(tensor):
            arguments.append(str(spelling.tensor_values(tensor)))
        else:
            arguments.append(f"…{' …'.join(joined)}" if joined else alias(name))
    attributes = spelling.attributes_to_show(node, options.attributes)
    arguments += (f"{shorten(a.name, 60)}={spelling.attribute_phrase(a, 60)}" for a in attributes)
    results = ", ".join(typed(name, part.graph, options, alias) for name in node.outputs)
    remarks = [
        f"reads {', '.join(map(alias, node.captures))}" if node.captures else "",
        runs_reversed(node),
        spelling.tree_count(node),
        _name(node.name) if options.names and node.name else "",
        "highlighted" if index in part.marked else "",
    ]
    remark = "; ".join(filter(None, remarks))
    position = f"[{part.graph.prefix}{index}] " if options.index else ""
    text = f"{position}{spelling.operator_name(node)}({', '.join(arguments)}) -> {results}"
    return f"{text}  # {remark}" if remark else text


@dataclasses.dataclass
class _Lister:
    part: Part
    options: Options
    margin: str
    defined: _Defined

    def _port(self, role: str, name: str) -> str:
        return f"{self.margin}{role} {typed(name, self.part.graph, self.options)}"

    def inputs(self) -> Iterator[ListedLine]:
        for name in self.part.inputs:
            is_known = name in self.part.flow.inputs or name in self.part.flow.maker
            if is_known or name not in self.defined:
                remark = "" if is_known else "  # not defined"
                self.defined[name] = ListedLine(self._port("input", name) + remark)
                yield self.defined[name]

    def weights(self, names: Iterable[str], margin: str) -> Iterator[ListedLine]:
        for name in names if self.options.weights != "hide" else ():
            if name in self.part.graph.weights and name not in self.defined.maps[0]:
                self.defined[name] = ListedLine(margin + _weight_text(name, self.part.graph))
                yield self.defined[name]

    def body(self) -> Iterator[ListedLine]:
        part, options, defined = self.part, self.options, self.defined
        for position, (index, indent) in enumerate(chain_order(part)):
            node = part.flow.nodes[index]
            here = self.margin + "  " * indent * options.indent
            yield from self.weights(node.reads, here)
            opened = node.graphs if options.subgraphs else ()
            reads = [*(node.inputs if opened else node.reads)]
            reads += (link.value for link in part.links[index] if link.via == "hidden")
            sources = [defined[name] for name in reads if name in defined]
            is_cut = position > options.line_limit  # then the line is only counted
            line = ListedLine("" if is_cut else here + node_text(part, index, options), sources)
            yield line
            for name, graph in opened:
                yield ListedLine(f"{here}  {_name(name)}:")
                yield from _inner(graph, options, f"{here}    ", defined.new_child(), node.captures)
            defined.update(dict.fromkeys(filter(None, node.outputs), line))
        if part.is_whole:
            read = {name for node in part.flow.nodes for name in node.reads}
            yield from self.weights((n for n in part.graph.weights if n not in read), self.margin)

    def outputs(self) -> Iterator[ListedLine]:
        for name, links in self.part.outputs.items():
            found = map(self.defined.get, (name, *(link.value for link in links)))
            yield ListedLine(self._port("output", name), list(filter(None, found)))


def _inner(
    graph: Graph, options: Options, margin: str, defined: _Defined, captures: Iterable[str] = ()
) -> Iterator[ListedLine]:
    inside = dataclasses.replace(options.inside, plumbing="show")
    part = choose_part(graph, inside, outer=dict.fromkeys(captures))
    lister = _Lister(part, options, margin, defined)
    yield from (*lister.inputs(), *lister.body(), *lister.outputs())
    if part.hidden:
        yield ListedLine(f"{margin}# {spelling.counted(len(part.hidden), 'node')} hidden")


def _function(function: Function, options: Options) -> Iterator[ListedLine]:
    attributes = ", ".join(
        _name(a.name) + ("" if a.value is None else f"={spelling.attribute_phrase(a, 60)}")
        for a in function.attributes
    )
    yield ListedLine("")
    yield ListedLine(f"function {_name(function.name)}{f' <{attributes}>' if attributes else ''}")
    yield from _inner(function.graph, options, "  ", _Defined())


def cut(lines: Sequence[ListedLine], limit: float) -> list[ListedLine]:
    if len(lines) <= max(1, limit):
        return list(lines)
    kept = max(0, int(limit) - 1)
    rest = spelling.counted(len(lines) - kept, "more line")
    return [*lines[:kept], ListedLine(f"… {rest} (max-lines)")]


def _footer(part: Part, model: Model, options: Options, body: bool) -> list[ListedLine]:
    notes = omissions(part, model) if body or not part.is_whole else []
    if body and not options.function:
        unlisted = () if options.functions else model.functions
        notes += left_out(part, unlisted, not options.subgraphs, weights=False)
    return [ListedLine("# " + "; ".join(notes))] if notes and options.footnotes else []


def _sections(part: Part, model: Model, options: Options, body: bool) -> list[ListedLine]:
    lister = _Lister(part, options, "", _Defined())
    head = [ListedLine(f"opsets: {spelling.opsets_text(model)}"), *lister.inputs()]
    if body:
        middle = list(lister.body())
    else:
        read = (name for index in sorted(part.chosen) for name in part.flow.nodes[index].reads)
        middle = list(lister.weights(part.graph.weights if part.is_whole else read, ""))
    tail = [*lister.outputs(), *_footer(part, model, options, body)]
    listed = model.functions if body and options.functions and not options.function else ()
    functions = [line for function in listed for line in _function(function, options)]
    room = options.line_limit - len(head) - len(tail)
    middle = cut(middle, room - bool(functions))
    return [*head, *middle, *tail, *cut(functions, room - len(middle))]


def graph_text(part: Part, model: Model, options: Options) -> str:
    lines = _sections(part, model, options, body=True)
    return "\n".join(draw_links(lines) if options.links else (line.text for line in lines))


def io_text(part: Part, model: Model, options: Options) -> str:
    return "\n".join(line.text for line in _sections(part, model, options, body=False))
