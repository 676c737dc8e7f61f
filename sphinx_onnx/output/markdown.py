"""GitHub's Markdown, in which text from a model or a path stays text.

A backslash would not keep GitHub from linking a mention, an issue or an address. Code does.
"""

import html
import re
import urllib.parse
from typing import Literal

from sphinx_onnx.diagnostics import printable, shorten

Site = Literal["github", "huggingface"]
_LONGEST_LINE = 500
_WORD = re.compile(r"(?:\[[^][]*\]|'[^' ][^']*'|\S)+")  # a shape or a quotation is one word
_NUMBER = r"\d+(?:[.,]\d+)*"
_PLAIN = re.compile(
    rf"[+<-]?{_NUMBER}(?:[×–]{_NUMBER})*%?|[+-]?[^\W_]+(?:['-][^\W\d_]+)*|[→×…≈≥≤–?]|"
)


def _ticks(text: str, least: int) -> str:
    """Return a fence of backticks that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    """Return text as inline code, whatever it holds."""
    text = printable(text)
    gap = " " * (text != text.strip("` "))
    return f"{_ticks(text, 1)}{gap}{text}{gap}{_ticks(text, 1)}"


def prose(text: str, keeps_quotes: bool = False) -> str:
    """Set as code each word that is more than letters, or than a number."""

    def safe(match: re.Match[str]) -> str:
        word = match[0].lstrip("(")
        core = word.rstrip("),;:")
        bare = core if keeps_quotes else re.sub(r"^'(.+)'$", r"\1", core)
        shown = core.replace("<", "&lt;") if _PLAIN.fullmatch(core) else code(bare)
        return match[0].removesuffix(word) + shown + word[len(core) :]

    return _WORD.sub(safe, shorten(text, _LONGEST_LINE))


def block(text: str, language: str = "diff") -> str:
    """Return text as a fenced block."""
    lines = "\n".join(map(printable, text.split("\n")))
    return f"{_ticks(text, 3)}{language}\n{lines}\n{_ticks(text, 3)}"


def folded(summary: str, body: str) -> str:
    """Return Markdown that shows only its summary until it is clicked."""
    return f"<details><summary>{html.escape(summary)}</summary>\n\n{body}\n\n</details>"


def picture(light: str, dark: str, alt: str, site: Site = "github") -> str:
    """Return an image that follows the reader's theme, given the relative paths of two files."""
    light, dark = (urllib.parse.quote(name, errors="surrogateescape") for name in (light, dark))
    alt = html.escape(printable(alt))
    if site == "huggingface":  # it sets its theme by a class, which no media query sees
        return (
            f'<div>\n<img class="dark:hidden" src="{light}" alt="{alt}">\n'
            f'<img class="hidden dark:block" src="{dark}" alt="{alt}">\n</div>'
        )
    return (
        f'<picture>\n<source media="(prefers-color-scheme: dark)" srcset="{dark}">\n'
        f'<img src="{light}" alt="{alt}">\n</picture>'
    )
