"""What labels, colours and the planner count over a whole scene."""

import functools
from dataclasses import dataclass

from sphinx_onnx.folding.layered import Layered
from sphinx_onnx.layers.catalogue import layers_of
from sphinx_onnx.layers.net import Layer
from sphinx_onnx.model.graph import Graph
from sphinx_onnx.operators import macs, table
from sphinx_onnx.selection.parameters import Parameters
from sphinx_onnx.wording.phrases import Phrase


@dataclass
class SceneCounts:
    source: Graph
    layered: Layered

    @property
    def parameters(self) -> Parameters:
        return self.layered.parameters

    @functools.cached_property
    def macs(self) -> list[macs.Macs]:
        """Return each node's MACs. A node that stands for a layer has those of the whole layer."""
        counts = macs.count_nodes(self.source)
        for index, members in self.layered.part.members.items():
            if len(members) > 1:
                counts[index] = macs.total(map(counts.__getitem__, members))
        return counts

    @functools.cached_property
    def has_estimators(self) -> bool:
        return any(table.operator_of(node).estimator for node in self.source.nodes)

    @functools.cached_property
    def precisions(self) -> set[str]:
        return {x.precision for u in self.layered.units.values() for x in u.layers if x.precision}

    @functools.cached_property
    def roles(self) -> dict[int, str]:
        """Return what each projection of attention makes, such as "query", by its operators."""
        layers = (x for layer in layers_of(self.layered.part.net) for x in layer.nested())
        return {node: role for x in layers for step, role in x.roles.items() for node in step.nodes}

    @functools.cached_property
    def unnamed_masks(self) -> dict[Layer, int]:
        """Number the masks that differ between attention layers with the same words."""
        alike: dict[tuple[Phrase, ...], list[Layer]] = {}
        for unit in filter(None, map(self.layered.units.get, self.layered.part.shown)):
            for layer in (layer for layer in unit.layers if layer.pattern):
                alike.setdefault(tuple(layer.kind.details(layer)), []).append(layer)
        numbers: dict[str, int] = {}
        return {
            layer: numbers.setdefault(layer.pattern, len(numbers) + 1)
            for layers in alike.values()
            if len({layer.pattern for layer in layers}) > 1
            for layer in layers
        }
