"""The tensors that an edge or a box stands for, in each round of the repeats around it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.scene.views import Rounds, Twin, View
from sphinx_onnx.selection.part import Link


class ValueName(NamedTuple):
    prefix: str  # of the references in a graph that knows it
    name: str


class Tensors(NamedTuple):
    """The names of some tensors in one round of a scene."""

    scene: Scene
    rounds: Rounds
    names: Sequence[str]

    @property
    def values(self) -> list[ValueName]:
        return [ValueName(self.scene.prefix, name) for name in self.names]


def read_by(twins: Sequence[Twin], link: Link) -> list[Tensors]:
    """Return what each twin reads where the first has this link."""
    way = twins[0].scene.crossings.ways(twins[0].at)[link]
    return [Tensors(t.scene, t.rounds, t.scene.crossings.read(t.at).get(way, [])) for t in twins]


def leaving(view: View, source: int, name: str) -> list[Tensors]:
    """Return what leaves a view by one output of a node, in each round. Some may have nothing."""
    twins = view.twins[source]
    firsts = twins[0].node.outputs
    position, found = firsts.index(name), []
    for twin, inside in zip(twins, view.nodes_by_round):
        outputs = twin.node.outputs
        # A layer has only the outputs that are read, so their positions may have shifted.
        alike = outputs if len(outputs) != len(firsts) else outputs[position : position + 1]
        names = [n for each in alike for n in twin.scene.crossings.leaving(twin.at, each, inside)]
        found.append(Tensors(twin.scene, twin.rounds, names))
    return found


def gathered(some: Iterable[Tensors]) -> list[Tensors]:
    """Merge the entries that are of the same scene and round."""
    names: dict[tuple[Scene, Rounds], dict[str, None]] = {}
    for each in some:
        names.setdefault(each[:2], {}).update(dict.fromkeys(each.names))
    return [Tensors(*key, list(found)) for key, found in names.items()]
