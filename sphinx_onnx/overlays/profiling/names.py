"""What a kernel's name says of the file. The runtime adds to a node's name, or makes one up."""

import re

from sphinx_onnx.model.overlay import Kernel

INLINED = "_inlfunc_"  # starts the name of a node from a function's body
FIXED_BRANCH = re.compile(r"_if_(then_branch|else_branch)_")  # of an If with a constant condition
BLOCKED = re.compile(r"(?P<result>.+?)(?P<stands_in>_bn|_mul)?_nchwc(_token_\d+)?")
_ADDED = re.compile(r"(_token_\d+|_nhwc|_quant|_new_reshape|/+\w*Fusion\w*/?|/duplicated)$")


def stems(name: str) -> list[str]:
    """Return a name and, longest first, those that it may be made from."""
    found = [name]
    while (shorter := _ADDED.sub("", found[-1])) != found[-1]:
        found.append(shorter)
    return found


def node_names(kernel: Kernel) -> list[str]:
    """A second kernel that is named after its operator says nothing of a node with that name."""
    return [
        name for name in stems(kernel.name) if name and (name != kernel.op or name == kernel.name)
    ]


def position_of(kernel: Kernel) -> int | None:
    """The runtime calls a node with no name by its operator and position."""
    op, _, number = kernel.name.rpartition("_")
    is_spelt = op == kernel.op and number.isdecimal() and len(number) < 10
    return int(number) if is_spelt and kernel.position is None else kernel.position


def is_nameless(kernel: Kernel) -> bool:
    return kernel.name in ("", f"{kernel.op}_{position_of(kernel)}")


def is_made_up(kernel: Kernel) -> bool:
    """Tell the runtime's own names from those of a model's author."""
    stem = stems(kernel.name)[-1]
    is_inlined = stem.startswith(INLINED) or FIXED_BRANCH.match(stem)
    return bool(is_nameless(kernel) or is_inlined or stem in ("", kernel.op, "GPT2Gelu"))
