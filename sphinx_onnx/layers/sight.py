"""Read, from what is added to attention's scores, which keys each query sees."""

import hashlib
from typing import NamedTuple

import numpy as np

from sphinx_onnx.operators.call import Values

HIDING = 1e3  # a score that is this far below the best has no share left
_JUMP = 50


class Sight(NamedTuple):
    causal: bool | None = None
    window: int | None = None  # the keys that a query sees, its own among them
    position_bias: str | None = None
    pattern: str = ""  # a digest of a mask that these facts do not describe
    is_known: bool = True


def distances(bias: Values) -> Values:
    """Return how far back each key lies from each query. The last query is at the last key."""
    queries, keys = bias.shape[-2:]
    asking, asked = (np.arange(start, keys, dtype=np.int32) for start in (keys - queries, 0))
    return np.asarray(asking[:, None] - asked)


def visible(bias: Values) -> Values:
    """A slope reaches any depth by small steps. A mask jumps there, if only to -100."""
    depth = bias.max(-1, keepdims=True) - bias
    is_gradual = np.any((depth > _JUMP / 2) & (depth < _JUMP))
    return np.asarray(depth < (HIDING if is_gradual else _JUMP))


def narrowed(found: Sight, bias: Values) -> Sight:
    """Take back what the bias for another input disproves.

    Queries that are padding do not count: exporters show them all keys, or none.
    """
    seen = visible(bias)
    is_real = (bias.max(-1) > -HIDING) & ~seen.all(-1)
    reach = distances(bias)[(seen & is_real[..., None]).any(0)]
    ahead, behind = -int(reach.min(initial=0)), int(reach.max(initial=0))
    return found._replace(
        causal=found.causal if ahead <= 0 else None,
        window=found.window if ahead + behind < (found.window or 0) else None,
    )


def _position_bias(bias: Values, seen: Values, back: Values) -> str | None:
    slopes = np.diff(np.where(seen, bias, np.nan), axis=-1)
    if not np.any(np.abs(slopes) > 0):
        return None
    for head in slopes:
        for side in (back[:, 1:] >= 0, back[:, 1:] < 0):
            found = head[side & ~np.isnan(head)]
            if not np.allclose(found, found[:1], 0.02, 1e-6):
                return "learned"
    return "linear"


def sight_of(bias: Values) -> Sight:
    """`bias` has an axis for the heads, one for the queries and one for the keys."""
    seen, back = visible(bias), distances(bias)
    position_bias = _position_bias(bias, seen, back) if bias.shape[-1] > 2 else None
    reach = back[seen.any(0)]
    if seen.all() or not reach.size or bias.shape[-2] < 2:
        return Sight(position_bias=position_bias)
    ahead, behind = -int(reach.min()), int(reach.max())
    is_causal = ahead <= 0 < behind and bool(seen[:, back == -ahead].all()) and ahead >= -1
    is_band = bool((seen == ((-ahead <= back) & (back <= behind))).all())
    is_window = is_band and 0 < behind < back.max() and 0 <= ahead < -back.min()
    is_told = is_window or (is_causal and is_band)
    return Sight(
        is_causal or None,
        ahead + behind + 1 if is_window else None,
        position_bias,
        "" if is_told else hashlib.sha256(np.packbits(seen).tobytes()).hexdigest(),
    )
