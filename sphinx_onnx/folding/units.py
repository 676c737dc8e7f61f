"""What one box holds among layers: a layer, with the casts and reshapes that serve it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sphinx_onnx.layers.net import Layer, Step, Trait
from sphinx_onnx.selection.grouping import Nesting

JOINS = {"Add": "⊕", "Sum": "⊕", "Mul": "⊗"}


@dataclass(eq=False, slots=True)
class Unit:
    """The nodes that one box holds among layers. With no `steps`, it only moves elements about."""

    steps: tuple[Step, ...]
    nodes: tuple[int, ...] = ()  # in running order
    # The operators that scale or shift it after its layers, and by what. None stands for a weight.
    factors: tuple[tuple[str, float | None], ...] = ()
    moves: tuple[str, ...] = ()  # its operators, if it has no steps
    glue: tuple[Step, ...] = ()  # the steps that it holds, but does not name
    residual: Layer | None = None  # whose sum it holds
    groups: Nesting = ()  # a cast goes with its layer, whichever group it is in
    has_weights: bool = False  # one of its layers has

    @property
    def layers(self) -> list[Layer]:
        return [step.layer for step in self.steps if step.layer]

    def has(self, trait: Trait) -> bool:
        return True in [step.has(trait) for step in self.steps]

    def is_only(self, trait: Trait) -> bool:
        """Tell whether it is one layer, and has this trait."""
        return len(self.steps) == 1 and self.steps[0].has(trait)

    @property
    def main_steps(self) -> Sequence[Step]:
        """Return the steps that it is named for: its table lookups, or else its first."""
        lookups = [step for step in self.steps if step.has(Trait.LOOKUP)]
        return sorted(lookups, key=lambda step: step.has(Trait.POSITIONAL)) or self.steps[:1]

    @property
    def is_operator(self) -> bool:
        """Tell whether it is one operator that has no other name."""
        return len(self.steps) == 1 and not (self.steps[0].layer or is_join(self.steps[0]))

    @property
    def is_sign(self) -> bool:
        """Tell whether it is only a sum or a product, which is drawn as a sign."""
        return len(self.steps) == 1 and is_join(self.steps[0]) and not self.factors


def is_join(step: Step) -> bool:
    """Tell whether a step adds or multiplies several distinct values, none of them a constant."""
    return step.op in JOINS and len(set(step.data)) == len(step.inputs) > 1
