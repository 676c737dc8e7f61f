"""The colours of one figure: the palette's, with the author's own made readable.

An author's colour fills a box if our text can be read on it. Otherwise it is the outline, and the
fill is a tint of it. As text, it is darkened or lightened as far as reading needs.
"""

import functools
import zlib
from collections.abc import Container, Iterable, Sequence

from sphinx_onnx.diagram import palette
from sphinx_onnx.diagram.palette import COLOURS
from sphinx_onnx.entries import Paint

Given = Sequence[tuple[str, str]]  # names of hues, each with the author's `#rrggbb`
_TEXT_CONTRAST, _LINE_CONTRAST = 4.6, 3.0  # WCAG asks 4.5 of text, and browsers round
_BOX_TINT, _HOTTEST_TINT, _OWN_TINT, _SHADE = 0.1, 0.3, 0.2, 0.12
_STEPS = [step / 50 for step in range(51)]


def own_hue(colour: str) -> str:
    """Return the name of the hue that a selector's colour is."""
    return f"own-{colour[1:]}"


def given_hues(paints: Iterable[Paint], groups: Container[str]) -> Given:
    """Return the hue that each of the author's colours sets."""
    hues = {palette.palette_name(name, groups) or own_hue(c): c for name, c in paints}
    return tuple(hues.items())


@functools.lru_cache(maxsize=1000)
def _mixed(ground: str, colour: str, share: float) -> str:
    pairs = zip(bytes.fromhex(ground[1:]), bytes.fromhex(colour[1:]))
    return "#" + bytes(round(old + (new - old) * share) for old, new in pairs).hex()


def _luminance(colour: str) -> float:
    parts = (part / 255 for part in bytes.fromhex(colour[1:]))
    red, green, blue = (p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _contrast(first: str, second: str) -> float:
    low, high = sorted(map(_luminance, (first, second)))
    return (high + 0.05) / (low + 0.05)


class Shades:
    """Each hue as a line, as text and as a fill, in a theme, which a given `paper` overrules."""

    def __init__(self, theme: str, given: Given = ()) -> None:
        self._given, is_dark = dict(given), theme == "dark"
        if paper := self._given.get("paper"):
            is_dark = _contrast(paper, "#ffffff") > _contrast(paper, "#000000")
        self._pole = "#ffffff" if is_dark else "#000000"
        colours = {name: both[is_dark] for name, both in COLOURS.items()} | self._given
        self.paper = colours["paper"]
        self.line, self.text = dict(colours), dict(colours)
        self._fills = {name: (colour, 1.0) for name, colour in colours.items()}
        self._changed = [name for name in (colours if paper else self._given) if name != "paper"]
        shade = _mixed(self.paper, self._pole, _SHADE)  # as far from the paper as our own fills
        for name in sorted(self._changed, key=lambda name: name not in ("ink", "muted")):
            if name in ("ink", "muted"):
                self.line[name] = self.text[name] = self._apart(colours[name], [shade])
            else:
                fill = self._choose_fill(name, colours[name])
                self.text[name] = self._apart(colours[name], [shade, fill])

    def fill(self, hue: str, tint: float) -> str:
        """Return the paper's colour with a share of a hue mixed in."""
        colour, gain = self._fills[hue]
        return _mixed(self.paper, colour, min(1, tint * gain))

    def _apart(self, colour: str, grounds: Sequence[str], least: float = _TEXT_CONTRAST) -> str:
        """Return a colour, darkened or lightened until it stands out from all these grounds."""
        trials = (_mixed(colour, self._pole, step) for step in _STEPS)
        fitting = (t for t in trials if all(_contrast(t, each) >= least for each in grounds))
        return next(fitting, self._pole)

    def _bears_text(self, fill: str) -> bool:
        return all(_contrast(self.text[name], fill) >= _TEXT_CONTRAST for name in ("ink", "muted"))

    def _choose_fill(self, name: str, colour: str) -> str:
        """Set how strongly a hue fills, and return the strongest fill that a box can then have."""
        usual = _HOTTEST_TINT if name == "heat" else _BOX_TINT
        most = max(usual, _OWN_TINT) if name in self._given else usual
        if name in self._given and self._bears_text(colour):
            most, self.line[name] = 1, self._apart(colour, [self.paper], _LINE_CONTRAST)
        shares = (most * step for step in reversed(_STEPS))
        share = next((s for s in shares if self._bears_text(_mixed(self.paper, colour, s))), 0)
        self._fills[name] = colour, share / usual
        return self.fill(name, usual)

    def rules(self, root: str) -> str:
        """Return the CSS that the palette's own needs beside it, under the selector `root`."""
        css = ""
        if "paper" in self._given:
            css = f"{root}{{--onnx-paper:{self.paper}}}{root} .ox-page{{fill:{self.paper}}}"
        for name in self._changed:
            colour, gain = self._fills[name]
            share = f"min(100%,var(--ox-tint,10%)*{gain:.3f})"
            line = f"{{--onnx-{name}:" if name in COLOURS else f" .ox-{name}{{--ox:"
            css += f"{root}{line}{self.line[name]}}}"
            css += f"{root} text.ox-{name}{{fill:{self.text[name]}}}"
            css += f"{root} .ox-box.ox-{name}>rect"
            css += f"{{fill:color-mix(in srgb,{colour} {share},var(--onnx-paper))}}"
        return css


@functools.lru_cache(maxsize=16)
def _shades(theme: str, given: Given) -> Shades:
    return Shades(theme, given)


def shades_of(theme: str, given: Given = ()) -> Shades:
    """Return the colours of a theme. Any but `dark` has the light ones."""
    return _shades(theme, tuple((name, colour) for name, colour in given))


def page_style(given: Given) -> tuple[str, str]:
    """Return a role for a figure with these colours, and the CSS that gives it them in a page."""
    role = f"colours-{zlib.crc32(repr([*map(tuple, given)]).encode()):08x}"
    root = f".ox-figure .ox-{role}"
    dark = palette.on_dark_pages(lambda page: shades_of("dark", given).rules(f"{page} {root}"))
    return role, shades_of("light", given).rules(root) + dark
