"""Options that were given, but have no effect in the chosen view."""

from sphinx_onnx.commands import draws
from sphinx_onnx.options import Options, specs

_FOR_FIGURES = (
    "depth expand collapse titles subtitles notes fold color-by colors detail direction fit theme "
    "editable interactive"
)
_FOR_LINES = "highlight weights attributes names index links indent"
# By command and view.
_IDLE = {
    ("text", "io"): f"{_FOR_LINES} layers subgraphs functions",
    ("text", "matrix"): "layers links indent",
    ("text", "onnx"): f"{_FOR_LINES} layers groups shapes subgraphs plumbing",
    ("diff", "side-by-side"): "line-width max-lines",
    ("diff", "merged"): "line-width max-lines",
    ("diff", "summary"): f"{_FOR_LINES} line-width context-nodes",
}


def idle_options(command: str, options: Options) -> list[str]:
    """Return a remark for each given option that has no effect in the chosen view."""
    idle = _IDLE.get((command, options.view), "").split()
    if command in ("tree", "diff") and not draws(command, options.view):
        idle += _FOR_FIGURES.split()
    said = []
    for name, spec in specs(command).items():
        if getattr(options, name.replace("-", "_")) == spec.default:
            continue
        if name in idle:
            said.append(f"{name}: it has no effect in the {options.view} view")
        elif name in ("up", "down") and not options.around:
            said.append(f"{name}: it has no effect without around")
    return said
