"""The model card: its counts as data, and as tables."""

import collections
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.folding import naming
from sphinx_onnx.graph.parameters import Parameters
from sphinx_onnx.graph.parts import Part
from sphinx_onnx.model.graph import Model
from sphinx_onnx.operators import macs
from sphinx_onnx.options import Options
from sphinx_onnx.summary.modules import Module, list_modules
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.tables import CellKind, Table

_MOST_ROWS = 200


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
    return Table(
        title=title,
        columns=list(columns),
        kinds=list(columns.values()),
        rows=rows,
        levels=list(levels),
        bars=list(bars),
    )


def _facts(title: str, rows: list[list[str]]) -> Table:
    kinds: list[CellKind] = ["text" for _ in rows[0]]
    return Table(title=title, columns=[], kinds=kinds, rows=rows, levels=[], bars=[])


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


class Card:
    def __init__(self, model: Model, part: Part, options: Options) -> None:
        self._model, self._part, self._options = model, part, options
        self._parameters = Parameters(part)
        left_out = part.hidden | (part.plumbing if options.plumbing == "hide" else set())
        self._nodes = sorted(part.chosen - left_out)
        self._total = self._parameters.of(self._nodes) if part.hidden else self._parameters.total
        self._macs = {i: macs.count_node(part.flow.nodes[i], part.graph.types) for i in part.chosen}
        self._all_macs = macs.total(self._macs[i] for i in self._nodes)
        own = [part.flow.nodes[i] for i in self._nodes]
        inner = [found for node in own for _, graph in node.graphs for _, found, _ in graph.walk()]
        self._inner_count = len(inner)
        counts = collections.Counter(map(spelling.operator_name, [*own, *inner]))
        self._operators = dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))

    def _ports(self, names: Sequence[str]) -> list[dict[str, str]]:
        return [
            {"name": name, "type": spelling.type_text(self._part.graph.types.get(name))}
            for name in names
        ]

    def _module(self, module: Module) -> dict[str, Any]:
        nodes = [
            self._part.flow.nodes[i]
            for i in sorted(module.rounds[0], key=self._part.flow.position.__getitem__)
        ]
        name, kind = naming.block_name(module.block, self._part, module.base)
        work = str(naming.main_operators(nodes))
        every = [node for nodes in module.rounds for node in nodes]
        total = self._parameters.of(every).parameters
        each, rest = divmod(total, len(module.rounds))
        is_even = not rest and all(
            self._parameters.of(nodes).parameters == each for nodes in module.rounds
        )
        return {
            "name": name or work,
            "kind": kind or (work if name else ""),
            "level": module.level,
            "repeat": len(module.block.rounds) or 1,
            "copies": len(module.rounds),
            "parameters": total,
            "parameters_each": each if is_even else None,
            "macs": macs.total(self._macs[node] for node in every).exact,
        }

    @functools.cached_property
    def _modules(self) -> list[dict[str, Any]]:
        if "modules" not in self._options.sections:
            return []
        found = (self._module(module) for module in list_modules(self._part, self._options))
        has_macs = bool(self._all_macs.exact) or not self._total.parameters
        return [row for row in found if row["parameters"] or (has_macs and row["macs"] != 0)]

    def data(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "producer": self._model.producer,
            "opsets": dict(self._model.opsets),
            "nodes": len(self._nodes),
            "parameters": self._total.parameters,
            "weight_bytes": self._total.nbytes,
            "weight_bytes_by_type": self._total.bytes_by_type,
            "macs": self._all_macs.exact,
            "macs_formula": spelling.macs_text(self._all_macs),
            "macs_uncounted": dict(self._all_macs.uncounted),
            "inputs": self._ports(self._part.inputs),
            "outputs": self._ports(list(self._part.outputs)),
            "operators": self._operators,
            "modules": self._modules,
            "metadata": dict(self._model.metadata),
        }

    def tables(self) -> list[Table]:
        makers = {
            "overview": self._overview,
            "io": self._io_table,
            "operators": self._operator_table,
            "modules": self._module_table,
            "metadata": self._metadata_table,
        }
        tables = [
            table for section in self._options.sections if (table := makers[section]())["rows"]
        ]
        return tables or [_facts(self._options.sections[0].capitalize(), [["none"]])]

    def _macs_text(self) -> str:
        counted = spelling.macs_text(self._all_macs)
        missed = ", ".join(
            f"{n:,} {shorten(op, 40)}" for op, n in sorted(self._all_macs.uncounted.items())
        )
        if not missed:
            return counted
        return f"{'unknown' if counted == '0' else f'at least {counted}'}; not counted: {missed}"

    def _overview(self) -> Table:
        model, total = self._model, self._total
        by_type = sorted(total.bytes_by_type.items(), key=lambda pair: -pair[1])
        types = ", ".join(
            f"{spelling.byte_size(size)} {dtype}" if len(by_type) > 1 else dtype
            for dtype, size in by_type
        )
        omitted = spelling.omissions(self._part, model, plumbing=self._options.plumbing == "hide")
        facts = {
            "Producer": shorten(model.producer, 120),
            "Opsets": spelling.opsets_text(model),
            "Nodes": f"{len(self._nodes):,}"
            + (f", and {self._inner_count:,} in subgraphs" if self._inner_count else ""),
            "Parameters": f"{total.parameters:,}"
            + ("; not counted: weights made at run time" if total.has_generated else ""),
            "Weight bytes": spelling.byte_size(total.nbytes) + (f" ({types})" if types else ""),
            "MACs": self._macs_text(),
            "Note": "; ".join(omitted),
        }
        return _facts("Overview", [[name, text] for name, text in facts.items() if text])

    def _io_table(self) -> Table:
        ports = {
            "input": self._ports(self._part.inputs),
            "output": self._ports(list(self._part.outputs)),
        }
        rows = [
            [shorten(p["name"], spelling.NAME_WIDTH), kind, p["type"]]
            for kind in ports
            for p in ports[kind]
        ]
        return _table("Inputs and outputs", {"Name": "code", "Role": "text", "Type": "code"}, rows)

    def _operator_table(self) -> Table:
        shares = [count / sum(self._operators.values()) for count in self._operators.values()]
        rows = [
            [op, f"{n:,}", _percent(share)]
            for (op, n), share in zip(self._operators.items(), shares)
        ]
        return _table(
            "Operators", {"Operator": "code", "Nodes": "number", "Share": "number"}, rows, shares
        )

    def _module_table(self) -> Table:
        with_macs = bool(self._all_macs.exact)
        by_macs = with_macs and (self._total.has_generated or not self._total.parameters)
        measure, whole = (
            ("macs", self._all_macs.exact) if by_macs else ("parameters", self._total.parameters)
        )
        shares = [module[measure] / (whole or 1) for module in self._modules]
        rows = []
        for module, share in zip(self._modules, shares):
            name, repeat = module["name"], module["repeat"]
            row = [f"{name} × {repeat}" if repeat > 1 else name, module["kind"]]
            if with_macs:
                row.append(spelling.amount(module["macs"] or 0))
            each = module["copies"] > 1 and module["parameters_each"]
            count = f"{module['copies']} × {each:,}" if each else f"{module['parameters']:,}"
            rows.append([*row, count, _percent(share)])
        columns: dict[str, CellKind] = {"Module": "code", "Kind": "text"}
        if with_macs:
            columns["MACs"] = "number"
        columns |= {"Parameters": "number", "Share of MACs" if by_macs else "Share": "number"}
        levels = [module["level"] - 1 for module in self._modules]
        return _table("Modules", columns, rows, shares, levels)

    def _metadata_table(self) -> Table:
        entries = [("description", self._model.description), *self._model.metadata.items()]
        rows = [
            [shorten(key, 80), shorten(" ".join(text.split()), 400)]
            for key, text in entries
            if text
        ]
        return _table("Metadata", {"Key": "code", "Value": "text"}, rows)
