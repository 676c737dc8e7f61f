"""Colours. Files get the light ones; in a page, CSS variables of the same names take over."""

from sphinx_onnx.drawing.diagram import Box, Text

# name: (light, dark)
COLOURS = {
    "paper": ("#ffffff", "#16181b"),
    "ink": ("#1b1f24", "#e9ecef"),
    "muted": ("#444c55", "#c3cad1"),
    "line": ("#66707a", "#98a2ac"),
    "neutral": ("#59636e", "#a5aeb7"),
    "linear": ("#2f54c4", "#8fb0ff"),
    "attention": ("#a3278f", "#f09be2"),
    "embedding": ("#086d86", "#62cfe8"),
    "activation": ("#ad420b", "#ffab70"),
    "normalization": ("#1f7038", "#74d68e"),
    "pooling": ("#0b6e69", "#5fd6cd"),
    "arithmetic": ("#6741d9", "#bda8ff"),
    "layout": ("#59636e", "#a5aeb7"),
    "quantization": ("#7d5c00", "#e3c25a"),
    "control": ("#7a4a2b", "#dcb08e"),
    "other": ("#4d6b12", "#b4d36b"),
    "heat": ("#b03a08", "#ff9d6b"),
    "highlight": ("#c2185b", "#ff8fb8"),
    "added": ("#16702f", "#6fdc8c"),
    "removed": ("#bd1f2b", "#ff9499"),
    "changed": ("#8a5600", "#f2c14e"),
    "series1": ("#1b5fc1", "#85b4ff"),
    "series2": ("#b04a00", "#ffab70"),
    "series3": ("#1f7038", "#74d68e"),
    "series4": ("#7b3fc4", "#c9a5ff"),
    "series5": ("#b3245c", "#ff94bd"),
    "series6": ("#086d86", "#62cfe8"),
    "series7": ("#7d5c00", "#e3c25a"),
    "series8": ("#7a4a2b", "#dcb08e"),
}
_DARK_PAGES = (
    'html[data-theme="dark"]',  # PyData and the book theme
    'body[data-theme="dark"]',  # Furo
    'body[data-jp-theme-light="false"]',  # JupyterLab
    "body.vscode-dark",
)
FRAME_TINT = 0.045


def light(name: str) -> str:
    return COLOURS[name][0]


def hue_of(box: Box) -> str:
    """A change takes over the box; a highlight only its outline."""
    return box.mark if box.mark not in ("", "highlight") else box.hue


def tint_of(box: Box) -> float:
    return FRAME_TINT if box.kind == "frame" else box.tint


def fill(box: Box) -> str:
    channels = bytes.fromhex(light(hue_of(box))[1:])
    return "#" + bytes(round(255 + (channel - 255) * tint_of(box)) for channel in channels).hex()


def text_colour(run: Text, box: Box | None) -> str:
    """Return a colour's name. Accents give way on a strong fill, where they would not read."""
    if run.hue:
        return run.hue
    if run.role == "accent":
        return hue_of(box) if box and box.tint <= 0.1 else "ink"
    return "muted" if run.role in ("muted", "aside") else "ink"


def stylesheet() -> str:
    """Follow the theme's switch, and the system's only where the theme says that it does."""
    light_mode, dark_mode = (
        "".join(f"--onnx-{name}:{pair[mode]};" for name, pair in COLOURS.items()) for mode in (0, 1)
    )
    hues = "".join(f".ox-{name}{{--ox:var(--onnx-{name})}}" for name in COLOURS)
    return (
        f":where(:root){{{light_mode}}}\n"
        f"@media screen{{:where({','.join(_DARK_PAGES)}){{{dark_mode}}}}}\n"
        "@media screen and (prefers-color-scheme:dark)"
        f'{{:where(body[data-theme="auto"]){{{dark_mode}}}}}\n{hues}\n'
    )
