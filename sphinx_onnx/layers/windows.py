"""Windows of attention that are made by moving parts of a sequence or an image into the batch."""

from sphinx_onnx.layers.axes import factors_of, sources_of
from sphinx_onnx.layers.net import Value


def window_sides(queries: Value, keys: Value, axis: int) -> list[int] | None:
    """`axis` is that of the keys' tokens. Tokens that lie a stride apart are no window."""
    layout = keys.layout or ()
    if not -len(layout) <= axis < len(layout):
        return None
    tokens = layout[axis]
    others = [f for f in factors_of(layout) if f not in tokens and f.source in sources_of(tokens)]
    if not others or any(factor.role not in ("", "positions") for factor in tokens):
        return None
    are_neighbours = all(
        any(f.source is source and f.stride == 1 for f in tokens) for source in sources_of(others)
    )
    sides = [factor.size for factor in tokens if isinstance(factor.size, int)]
    is_own = {*tokens, *others} <= set(factors_of(queries.layout or ()))
    return sides if are_neighbours and is_own and len(sides) == len(tokens) else None
