"""The marked regions of a Markdown file: where they are, and the file with new text in them."""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sphinx_onnx.diagnostics import Error, Subtype

_CLOSING = "<!-- /sphinx-onnx -->"
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # as Markdown ends them
_MARKER = re.compile(r"<!--\s*(?P<closes>/\s*)?sphinx[-_]onnx(?=\s|-->)(?P<words>.*)", re.I | re.S)
_COMMENT = re.compile("<!--|-->")
# In raw HTML: a comment, or an element that shows its content as code.
_RAW = re.compile(
    r"<!--.*?(?:-->|\Z)|<(pre|code|script|style|textarea)[\s>].*?(?:</\1>|\Z)", re.I | re.S
)


class RegionMarker(NamedTuple):
    """A comment of ours. Lines are counted from 0."""

    closes: bool
    words: str
    first: int
    last: int
    margin: str  # what keeps a further line in the same list item or quotation


class Region(NamedTuple):
    opening: RegionMarker
    closing: RegionMarker


def _fault(line: int, message: str) -> Error:
    return Error(Subtype.OPTION, message, line + 1)


def _markers(lines: Sequence[str], tokens: Sequence[Token]) -> Iterator[RegionMarker]:
    """Yield the markers that are not shown as code. Raise at one that shares its line."""
    for token in tokens:
        start = token.map[0] if token.map else 0
        alone = "a marker shares its line, or is indented; give it a line of its own"
        if any(c.type == "html_inline" and _MARKER.match(c.content) for c in token.children or ()):
            raise _fault(start, alone)
        text = token.content if token.type == "html_block" else ""
        for comment in _RAW.finditer(text):
            if not (marker := _MARKER.match(comment[0])):
                continue
            first, last = (start + text.count("\n", 0, at) for at in comment.span())
            before = text[: comment.start()].rpartition("\n")[2]
            if not comment[0].endswith("-->") or "<!--" in marker["words"]:
                raise _fault(first, "a marker does not end; end it with -->")
            if (before + text[comment.end() :].partition("\n")[0]).strip():
                raise _fault(first, alone)
            margin = re.sub(r"[^>\s]", " ", lines[first].partition("<!--")[0].removesuffix(before))
            yield RegionMarker(
                bool(marker["closes"]), marker["words"][:-3].strip(), first, last, margin
            )


def _handwritten(tokens: Sequence[Token]) -> Iterator[tuple[int, str]]:
    """Yield the lines that have what we never write into a region, each with what that is."""
    for token in tokens:
        start = token.map[0] if token.map else 0
        texts = [c.content for c in token.children or () if c.type != "code_inline"]
        if token.type == "heading_open":
            yield start, "a heading"
        elif token.type == "html_block":
            lines = enumerate(token.content.split("\n"), start)
            yield from ((number, "a comment") for number, line in lines if _COMMENT.search(line))
        elif any(map(_COMMENT.search, texts)):
            yield start, "a comment"


def _regions(lines: Sequence[str]) -> list[Region]:
    """A region with the author's own text may have lost a marker, and must not be overwritten."""
    tokens = MarkdownIt("commonmark").enable("table").parse("".join(lines))
    regions, markers, foreign = [], _markers(lines, tokens), dict(_handwritten(tokens))
    for opening in markers:
        if opening.closes:
            raise _fault(opening.first, "this marker closes no region; remove it, or open one")
        closing = next(markers, None)
        if not (closing and closing.closes):
            raise _fault(opening.first, f"this region is not closed; end it with {_CLOSING}")
        for line in filter(foreign.__contains__, range(opening.last + 1, closing.first)):
            cause = f"this region holds {foreign[line]} in line {line + 1}, which would be lost"
            raise _fault(opening.first, f"{cause}; end the region above it with {_CLOSING}")
        regions.append(Region(opening, closing))
    return regions


class MarkedFile:
    """The content of a Markdown file. Each error has the line that is to blame."""

    def __init__(self, data: bytes) -> None:
        self._mark = next(filter(data.startswith, _MARKS), b"")
        self._encoding = _MARKS.get(self._mark, "utf-8")
        try:  # bytes that are not UTF-8 come back as they were
            text = data[len(self._mark) :].decode(self._encoding, "surrogateescape")
        except UnicodeError:
            raise Error(Subtype.LOAD, "it is not text; save it as UTF-8") from None
        self._lines: list[str] = _LINE.findall(text)
        self.regions = _regions(self._lines)

    def filled(self, texts: Sequence[str]) -> bytes:
        """Return the file with a new text in each region, and all other bytes as they were."""
        lines = list(self._lines)
        for (opening, closing), text in reversed(list(zip(self.regions, texts, strict=True))):
            end = lines[opening.last][len(lines[opening.last].rstrip("\r\n")) :]
            lines[opening.last + 1 : closing.first] = (
                (opening.margin + line if line else opening.margin.rstrip()) + end
                for line in ("", *text.split("\n"), "")
            )
        try:  # the blank lines end any raw HTML, in which an indented marker was no code
            is_kept = len(_regions(lines)) == len(self.regions)
        except Error:
            is_kept = False
        if not is_kept:
            message = "a filled region would turn a marker into code; do not indent the markers"
            raise Error(Subtype.OPTION, message)
        return self._mark + "".join(lines).encode(self._encoding, "surrogateescape")
