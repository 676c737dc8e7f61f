"""The model card: its counts as tables."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.labels.terminal_labels import families
from sphinx_onnx.layers import estimators
from sphinx_onnx.layers.net import Layer, Trait
from sphinx_onnx.overlays.measures import SHARED_EVENLY, Quantity
from sphinx_onnx.selection.omissions import omissions
from sphinx_onnx.selection.parameters import Tally
from sphinx_onnx.summary.counts import Counts, sum_in
from sphinx_onnx.summary.formula import formula_text
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import merge_lists
from sphinx_onnx.wording.tables import CellKind, Table

_MOST_ROWS = 200
_EXPORTERS_OWN = "pkg."  # PyTorch's exporter keeps its bookkeeping under such keys
_ESTIMATOR_FACTS = {
    "trees": "Trees",
    "depth": "Deepest",
    "leaves": "Leaves",
    "kernel": "Kernel",
    "support_vectors": "Support vectors",
    "coefficients": "Coefficients",
    "classes": "Classes",
    "bytes": "Bytes",
}


def _table(
    title: str,
    columns: Mapping[str, CellKind],
    rows: list[list[str]],
    bars: Sequence[float] = (),
    levels: Sequence[int] = (),
) -> Table:
    """A long table is cut, unless it has `levels`: then the depth option sets its length."""
    if len(rows) > _MOST_ROWS and not levels:
        rest = [f"… {len(rows) - _MOST_ROWS:,} more", *[""] * (len(columns) - 1)]
        rows = [*rows[:_MOST_ROWS], rest]
        bars = bars and [*bars[:_MOST_ROWS], 0]
    names, kinds = list(columns), list(columns.values())
    return Table(title=title, columns=names, kinds=kinds, rows=rows, levels=[*levels], bars=[*bars])


def _facts(title: str, rows: list[list[str]]) -> Table:
    kinds: list[CellKind] = ["text" for _ in rows[0]]
    return Table(title=title, columns=[], kinds=kinds, rows=rows, levels=[], bars=[])


def _one_line(text: str) -> str:
    return shorten(" ".join(text.split()), 400)


def card_tables(counts: Counts, name: str = "") -> list[Table]:
    """Return the sections that the options ask for. `name` is that of the model's file."""
    sections = counts.options.sections
    makers = _SECTIONS | {"overview": functools.partial(_overview, name=name)}
    tables = [table for section in sections if (table := makers[section](counts))["rows"]]
    tables += filter(None, [_account(counts)])
    return tables or [_facts(sections[0].capitalize(), [["none"]])]


def _macs_text(counts: Counts) -> str:
    macs = counts.macs
    text = formula_text(macs)
    if any(node.domain == "com.microsoft.nchwc" for node in counts.own):
        text += "; with any channels that NCHWc pads"
    if not macs.uncounted:
        return text
    missed = ", ".join(f"{n:,} {shorten(op, 40)}" for op, n in sorted(macs.uncounted.items()))
    return f"{text}; not counted: {missed}"


def _parameters_text(weights: Tally) -> str:
    text = f"{weights.parameters:,}"
    if weights.statistics:
        learned = weights.parameters - weights.statistics
        text += f": {learned:,} learned, {weights.statistics:,} running statistics"
    missed = ["weights made at run time"] * weights.has_generated
    if weights.unread:
        missed.append(f"{weights.unread:,} in unused initializers")
    return f"{text}; not counted: {', '.join(missed)}" if missed else text


def _bytes_text(weights: Tally) -> str:
    by_type = sorted(weights.bytes_by_type.items(), key=lambda pair: -pair[1])
    types = [f"{spelling.byte_size(n)} {dtype}" if by_type[1:] else dtype for dtype, n in by_type]
    return spelling.byte_size(weights.nbytes) + (f" ({', '.join(types)})" if types else "")


def _overview(counts: Counts, name: str) -> Table:
    model, inner = counts.model, len(counts.inner)
    facts = {
        "Model": shorten(name, 120),
        "Producer": shorten(model.producer, 120),
        "Opsets": spelling.opsets_text(model),
        "Nodes": f"{len(counts.nodes):,}" + (f", and {inner:,} in subgraphs" if inner else ""),
    }
    # A classical model's numbers are in its own table; zeros here would mislead.
    if counts.weights.parameters or not counts.estimators:
        facts["Parameters"] = _parameters_text(counts.weights)
        facts["Weight bytes"] = _bytes_text(counts.weights)
    if counts.macs.count or not counts.estimators:
        facts["MACs"] = _macs_text(counts)
    if counts.macs.exact:
        facts["FLOPs"] = f"{2 * counts.macs.exact:,}, as two for each MAC"
    if largest := counts.largest_activation:
        facts["Largest activation"] = f"{spelling.byte_size(largest['bytes'])} ({largest['type']})"
    hides = counts.options.plumbing == "hide"
    facts["Note"] = "; ".join(omissions(counts.part, model, plumbing=hides))
    return _facts("Overview", [[fact, text] for fact, text in facts.items() if text])


def _ports(counts: Counts) -> Table:
    columns: dict[str, CellKind] = {"Name": "code", "Role": "text", "Type": "code"}
    rows = []
    for role, ports in (("input", counts.inputs), ("output", counts.outputs)):
        facts = {port["name"]: (port["type"], _description(port)) for port in ports}
        for family, names in families(facts).items():
            roles = f"{len(names):,} {role}s" if names[1:] else role
            rows.append([shorten(family, spelling.NAME_WIDTH), roles, *facts[names[0]]])
    if any(row[-1] for row in rows):
        columns["Description"] = "text"
    return _table("Inputs and outputs", columns, [row[: len(columns)] for row in rows])


def _for_readers(metadata: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(key, text) for key, text in metadata.items() if not key.startswith(_EXPORTERS_OWN)]


def _description(port: Mapping[str, Any]) -> str:
    entries = _for_readers(port.get("metadata", {}))
    said = (text if key == "description" else f"{key}: {text}" for key, text in entries)
    return _one_line("; ".join(said))


def _layers(counts: Counts) -> Table:
    """One row for each type of layer, without those that are only parts of another."""
    every = [layer for _, layer in counts.layers]
    wholes = (layer for layer in every if not layer.has(Trait.SPANNING))
    inner = {part.layer for layer in wholes for part in layer.parts}
    types: dict[tuple[str, str], list[Layer]] = {}
    for layer in every:
        if layer not in inner and layer.kind not in estimators.KINDS:
            variety = "depthwise" if layer.facts.get("depthwise") else layer.type
            types.setdefault((layer.kind.name, variety), []).append(layer)
    rows = []
    for (_, variety), layers in types.items():
        kind = layers[0].kind
        titles = {str(kind.title(layer)) for layer in layers}
        is_plain = len(titles) == 1 and Trait.SPANNING not in kind.traits
        title = titles.pop() if is_plain else _general_title(layers[0], variety)
        details = merge_lists([kind.details(layer) for layer in layers], rising=True)
        stored = dict.fromkeys(x.precision for x in layers if x.precision not in ("", "float32"))
        rows.append([title, f"{len(layers):,}", "; ".join(map(str, [*details, *stored]))])
    return _table("Layers", {"Layer": "text", "Count": "number", "Facts": "text"}, rows)


def _general_title(layer: Layer, variety: str) -> str:
    """Initials, as in GRU, keep the capitals that they have in the layer's own title."""
    variety = variety.upper() if variety.upper() in str(layer.kind.title(layer)) else variety
    title = f"{variety} {layer.kind.noun}".strip()
    return title[:1].upper() + title[1:]


def _estimators(counts: Counts) -> Table:
    """Members of one operator, as in a bagging ensemble, share a row."""
    members: dict[str, list[dict[str, Any]]] = {}
    for estimator in counts.estimators:
        members.setdefault(estimator["operator"], []).append(estimator)
    facts = [name for name in _ESTIMATOR_FACTS if any(e.get(name) for e in counts.estimators)]

    def cell(name: str, group: list[dict[str, Any]]) -> str:
        values = [member[name] for member in group if member.get(name) is not None]
        if len(values) < len(group):
            return "?" if name in group[0] and name != "classes" else ""
        if name == "kernel":
            return shorten(", ".join(dict.fromkeys(values)), 40)
        value = max(values) if name in ("depth", "classes") else sum(values)
        return spelling.byte_size(value) if name == "bytes" else f"{value:,}"

    rows = [
        [f"{op} × {len(group)}" if group[1:] else op, *(cell(name, group) for name in facts)]
        for op, group in members.items()
    ]
    columns: dict[str, CellKind] = {"Operator": "code"}
    columns |= {_ESTIMATOR_FACTS[name]: "number" for name in facts}
    return _table("Estimators", columns, rows)


def _operators(counts: Counts) -> Table:
    total = sum(counts.operators.values())
    rows = [[op, f"{n:,}", spelling.percent(n / total)] for op, n in counts.operators.items()]
    columns: dict[str, CellKind] = {
        "Operator": "code",
        "Nodes": "number",
        "Share of nodes": "number",
    }
    return _table("Operators", columns, rows, [n / total for n in counts.operators.values()])


def _held(module: dict[str, Any]) -> str:
    """Give a row's parameters and, if it stands for several rounds, those of each."""
    total, (fewest, most) = module["parameters"], module["parameters_range"]
    shared = module["parameters_shared"]
    elsewhere = "" if not shared else " (shared)" if shared == total else f" ({shared:,} shared)"
    if module["copies"] == 1 or not total:
        return f"{total:,}{elsewhere}"
    if module["parameters_each"]:
        return f"{module['copies']} × {most:,}{elsewhere}"
    if fewest == most:
        return f"{total:,} (shared)" if most == total else f"{total:,} ({most:,} each, some shared)"
    return f"{total:,} ({fewest:,} to {most:,} each{', some shared' * bool(shared)})"


def _with_rest(counts: Counts) -> list[dict[str, Any]]:
    """Add a row for what lies in no module, such as a product of constants."""
    top = [module for module in counts.modules if module["level"] == 1]
    macs = counts.macs.exact and counts.macs.exact - sum(module["macs"] for module in top)
    held = round(counts.weights.parameters * (1 - sum(m["parameters_share"] for m in top)))
    if not (top and (macs or held)):
        return counts.modules
    rest = {"name": "(in no module)", "kind": "", "level": 1, "repeat": 1, "copies": 1}
    rest |= {"parameters": held, "parameters_range": [held, held], "parameters_shared": 0}
    rest |= {"parameters_share": held / (counts.weights.parameters or 1), "macs": macs}
    return [*counts.modules, rest]


def _modules(counts: Counts) -> Table:
    weights, all_macs = counts.weights, counts.macs.exact
    by_macs = all_macs and (weights.has_generated or not weights.parameters)
    whole: float | None
    measure, whole = ("macs", all_macs) if by_macs else ("parameters_share", 1)
    quantity = counts.measures.quantity
    by_value = quantity and quantity.share(0) is not None
    if quantity and by_value:
        measure, whole = "value", quantity.total
    modules = counts.modules if by_value else _with_rest(counts)
    shares = [(module.get(measure) or 0) / (whole or 1) for module in modules]
    rows = []
    for module, share in zip(modules, shares):
        name, repeat = module["name"], module["repeat"]
        row = [f"{name} × {repeat}" if repeat > 1 else name, module["kind"]]
        if all_macs:
            row.append(spelling.amount(module["macs"] or 0))
        measured = [quantity.told(sum_in(module))] if quantity else []
        told = spelling.percent(share) if module.get(measure) is not None else ""
        rows.append([*row, _held(module), *measured, told])
    columns: dict[str, CellKind] = {"Module": "code", "Kind": "text"}
    if all_macs:
        columns["MACs"] = "number"
    columns["Parameters"] = "number"
    if quantity:
        columns[_heading(quantity, columns)] = "number"
    of_what = "MACs" if by_macs else "parameters"
    columns[_share_heading(quantity) if quantity and by_value else f"Share of {of_what}"] = "number"
    levels = [module["level"] - 1 for module in modules]
    return _table("Modules", columns, rows, shares, levels)


def _account(counts: Counts) -> Table | None:
    if not (quantity := counts.measures.quantity):
        return None
    has_modules = "modules" in counts.options.sections
    rest = "nodes outside the modules listed" if has_modules else "nodes not shown"
    said = quantity.account(counts.listed_value, rest)
    if not all(row.get("is_exact", True) for row in (*counts.modules, *counts.costs)):
        said.append(SHARED_EVENLY)
    return _facts("Overlay", [[text] for text in said])


def _heading(quantity: Quantity, others: Collection[str]) -> str:
    name = shorten(quantity.name.capitalize() if quantity.runs else quantity.name, 40)
    return f"{name} (overlay)" if name in others else name


def _share_heading(quantity: Quantity) -> str:
    return f"Share of {shorten(quantity.name, 40)}"


def _costs(counts: Counts) -> Table:
    columns: dict[str, CellKind] = {"Where": "code", "Layer": "text"}
    if not (quantity := counts.measures.quantity):
        return _table("Costliest layers", columns, [])
    columns[_heading(quantity, columns)] = "number"
    rows = [[shorten(c["name"], 60), c["kind"], quantity.told(sum_in(c))] for c in counts.costs]
    shares = [s for cost in counts.costs if (s := quantity.share(cost["value"] or 0)) is not None]
    for row, share, cost in zip(rows, shares, counts.costs):
        row.append("" if cost["value"] is None else spelling.percent(share))
        columns[_share_heading(quantity)] = "number"
    extreme = "lowest" if quantity.aggregate == "min" else "highest"
    title = "Costliest layers" if quantity.is_sum else f"Layers with the {extreme} values"
    return _table(title, columns, rows, shares)


def _metadata(counts: Counts) -> Table:
    entries = [("description", counts.model.description), *_for_readers(counts.model.metadata)]
    of_graph = counts.part.graph.about.get("", {})
    entries += ((f"graph: {key}", text) for key, text in _for_readers(of_graph))
    rows = [[shorten(key, 80), _one_line(text)] for key, text in entries if text]
    return _table("Metadata", {"Key": "code", "Value": "text"}, rows)


_SECTIONS: dict[str, Callable[[Counts], Table]] = {
    "io": _ports,
    "layers": _layers,
    "estimators": _estimators,
    "modules": _modules,
    "costs": _costs,
    "operators": _operators,
    "metadata": _metadata,
}
