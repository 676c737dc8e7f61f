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
    """Return the names that a kernel's node may have, longest first.

    A stem that is only the operator's name is left out, as the runtime makes those up.
    """
    return [n for n in stems(kernel.name) if n and (n != kernel.op or n == kernel.name)]


def position_of(kernel: Kernel) -> int | None:
    """Return the runtime's number for a kernel's node: as stated, or from a name like `Add_7`."""
    op, _, number = kernel.name.rpartition("_")
    is_spelt = op == kernel.op and number.isdecimal() and len(number) < 10
    return int(number) if is_spelt and kernel.position is None else kernel.position


def is_nameless(kernel: Kernel) -> bool:
    """Tell whether a kernel has no name, or just its operator and position."""
    return kernel.name in ("", f"{kernel.op}_{position_of(kernel)}")


def is_made_up(kernel: Kernel) -> bool:
    """Tell whether the runtime made up a kernel's name, so that it is not one from the file."""
    stem = stems(kernel.name)[-1]
    is_inlined = stem.startswith(INLINED) or FIXED_BRANCH.match(stem)
    return bool(is_nameless(kernel) or is_inlined or stem in ("", kernel.op, "GPT2Gelu"))
