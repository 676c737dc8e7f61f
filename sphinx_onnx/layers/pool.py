"""Pools."""

from sphinx_onnx.layers.axes import factors_of
from sphinx_onnx.layers.conv import window_facts
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait
from sphinx_onnx.layers.tracing import layout_of
from sphinx_onnx.layers.words import per_axis, sides, stride
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.reductions import reduced_axes
from sphinx_onnx.operators.windows import is_channels_last
from sphinx_onnx.wording.phrases import Phrase, joined, phrase

_WINDOWS = {"MaxPool": "max", "AveragePool": "average", "LpPool": "lp"}
_GLOBAL = {f"Global{op}": name for op, name in _WINDOWS.items()}
_REDUCTIONS = {"ReduceMean": "average", "ReduceMax": "max"}


def _places(step: Step) -> slice:
    return slice(1, -1) if is_channels_last(step.node) else slice(2, None)


def _covers_all(step: Step) -> bool:
    given, made = ((value.shape or ())[_places(step)] for value in (step.input(0), step.output))
    is_unpadded = not any(step.wholes("pads") or ())
    return is_unpadded and set(made) == {1} and step.wholes("kernel_shape") == list(given)


def _pooled_roles(step: Step) -> set[str]:
    return {factor.role for factor in factors_of((step.input(0).layout or ())[_places(step)])}


def _leaves_channels(step: Step) -> bool:
    """Tell whether a reduction takes all positions together, and nothing else."""
    try:
        axes, layout = reduced_axes(step.call()), layout_of(step.input(0))
    except Unknown:
        return False
    gone = {factor.role for factor in factors_of(layout[k] for k in axes)}
    kept = {f.role for f in factors_of(a for k, a in enumerate(layout) if k and k not in axes)}
    return bool(axes) and 0 not in axes and gone <= {"positions", ""} and kept == {"channels"}


def _find(net: Net) -> None:
    names = _WINDOWS | _GLOBAL | _REDUCTIONS
    for step in net.each(*names):
        if step.op in _REDUCTIONS and not _leaves_channels(step):
            continue
        is_global = step.op not in _WINDOWS or _covers_all(step)
        if is_global and step.op not in _REDUCTIONS and "channels" in _pooled_roles(step):
            continue
        window = window_facts(step, step.wholes("kernel_shape") or [])
        facts = {"type": names[step.op], "global": is_global}
        net.replace(
            [step], KIND, step.output, facts | (dict.fromkeys(window) if is_global else window)
        )


def _short_title(layer: Layer) -> Phrase:
    facts = layer.facts
    if facts["global"]:
        return phrase(f"Global {layer.type} pool")
    return joined(" ", [f"{layer.type.capitalize()} pool", sides(facts["kernel"] or ())])


def _title(layer: Layer) -> Phrase:
    return joined(", ", [_short_title(layer), stride(layer.facts["stride"])])


def _details(layer: Layer) -> list[Phrase]:
    return list(filter(None, [per_axis("dilation", layer.facts["dilation"])]))


KIND = Kind(
    "pool",
    _find,
    _title,
    _details,
    "pool",
    "pooling",
    settings={"pads": "pads"},
    traits=Trait.POOL,
    short_title=_short_title,
)
