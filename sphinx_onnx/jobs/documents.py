"""A job's result as Markdown, with the pictures that it links to."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from sphinx_onnx.jobs.formats import FORMATS, MARKDOWN, JobResult
from sphinx_onnx.jobs.products import Card, Index, Listing
from sphinx_onnx.output import markdown
from sphinx_onnx.wording.markdown_tables import table_markdown


class Document(NamedTuple):
    text: str
    pictures: dict[str, bytes]  # by the relative paths that the text links to


def files_of(result: JobResult, path: Path) -> dict[Path, bytes]:
    """Return the content of any files that a saved one links to, and then its own."""
    if (suffix := path.suffix.lower()) != MARKDOWN:
        return {path: FORMATS[suffix].write(result, path.stem)}
    text, pictures = document_of(result, path.stem)
    return {path.with_name(n): svg for n, svg in pictures.items()} | {path: f"{text}\n".encode()}


def document_of(result: JobResult, stem: str, site: markdown.Site = "github") -> Document:
    """Return the Markdown of any result. The paths of its pictures start with `stem`."""
    if isinstance(result.product, Card):
        return Document(_card(result.product, result.addresses), {})
    figure = _figure(result, stem, site) if result.request.draws else None
    if result.request.command != "diff":
        return figure or Document(markdown.block(result.text, "text"), {})
    if result.request.options.view == "text":
        return Document(markdown.block(result.text), {})
    lines = result.varied(result.request.with_view("summary")).product.of_kind(Listing).text
    changes = "\n".join(f"- {markdown.prose(line)}" for line in lines.split("\n"))
    if figure is None:
        return Document(changes, {})
    listing = markdown.folded("Listing", markdown.block(result.text))
    return figure._replace(text=f"{changes}\n\n{figure.text}\n\n{listing}")


def _figure(result: JobResult, stem: str, site: markdown.Site) -> Document:
    pictures = {f"{stem}.{t}.svg": _in_theme(result, t).svg.encode() for t in ("light", "dark")}
    light, dark = pictures
    return Document(markdown.picture(light, dark, result.drawing.picture.alt, site), pictures)


def _in_theme(result: JobResult, theme: str) -> JobResult:
    """Our own picture names its colours, so only one by Graphviz must be made again."""
    request, drawing = result.request, result.drawing
    if request.options.arrange == "graphviz":
        options = dataclasses.replace(request.options, theme=theme)
        return result.varied(dataclasses.replace(request, options=options))
    themed = dataclasses.replace(drawing, picture=drawing.picture._replace(theme=theme))
    return dataclasses.replace(result, product=themed)


def _card(card: Card, links: dict[tuple[int, int], str]) -> str:
    first, *others = card.tables
    opening = table_markdown(first, links, not isinstance(card, Index))
    return "\n\n".join([opening, *(table_markdown(table, {}, True) for table in others)])
