"""A review as one comment: every verdict, then as many events, then as much detail, as fit."""

import collections
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.output import markdown
from sphinx_onnx.output.markdown import code, prose
from sphinx_onnx.output.svg import write_svg
from sphinx_onnx.review.changes import RevisionPair
from sphinx_onnx.review.verdicts import Verdict
from sphinx_onnx.wording.spelling import counted

COMMENT_SIZE = 65_536  # counted in bytes, which are never fewer than characters
_CLOSING_SIZE = 500  # kept for saying what is left out
_MOST_EVENTS = 20  # of each kind, for one model
_FEWEST_LISTED = 20  # lines, when a listing is cut to make room
_LONGEST_PATH = 200


class Report(NamedTuple):
    text: str
    figures: dict[str, str]  # SVG, by the file names that the text links to


def report_of(
    changes: RevisionPair, names: tuple[str, str], verdicts: Sequence[Verdict], stem: str
) -> Report:
    """Write the Markdown of a review so that it fits a comment, with the figures that it shows.

    `names` are the revisions as typed. The names of figures start with `stem`.
    """
    opening = [f"## ONNX models: {_tally(verdicts) or 'none changed'}", _range(changes, *names)]
    room = COMMENT_SIZE - _CLOSING_SIZE - _size(opening)
    lines = _verdict_lines(verdicts, room)
    room -= _size(lines)
    sections = {k: text for k, v in enumerate(verdicts[: len(lines)]) if (text := _events(v))}
    told = dict(zip(sections, _as_many_as_fit(sections.values(), room)))
    room -= _size(told.values())
    figures = [_figures(verdict, f"{stem}-{k + 1}") for k, verdict in enumerate(verdicts)]
    listed = [k for k in told if verdicts[k].product]
    details = [_detail(verdicts[k], figures[k], None) for k in listed]
    if _size(details) > room:
        details = [_detail(verdicts[k], figures[k], _FEWEST_LISTED) for k in listed]
    folded = dict(zip(listed, _as_many_as_fit(details, room)))
    body = (text for k in told for text in (told[k], folded.get(k, "")))
    closing = _closing(verdicts[len(lines) :], len(sections) - len(told), len(listed) - len(folded))
    text = "\n\n".join(filter(None, [*opening, "\n".join(lines), *body, closing])) + "\n"
    return Report(text, {name: svg for k in folded for name, svg in figures[k].items()})


def _size(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) + 2 for text in texts)


def _as_many_as_fit(texts: Iterable[str], room: int) -> list[str]:
    kept = []
    for text in texts:
        if (room := room - _size([text])) < 0:
            break
        kept.append(text)
    return kept


def _grade(verdict: Verdict) -> str:
    """Return the word or two that class a verdict, such as "breaking"."""
    if verdict.is_breaking:
        return "breaking"
    if verdict.errors:
        return "not fully compared" if verdict.product else "not compared"
    if not verdict.old:
        return "added"
    if not verdict.product:
        return "renamed"
    return "changed" if verdict.differs else "equivalent"


def _tally(verdicts: Iterable[Verdict]) -> str:
    counts = collections.Counter(map(_grade, verdicts))
    return ", ".join(f"{count:,} {grade}" for grade, count in counts.items())


def _range(changes: RevisionPair, base: str, head: str) -> str:
    start, base = code(changes.old.commit[:10]), code(shorten(base, 100))
    end = code(shorten(head, 100)) if head else "the working tree"
    return f"From {start}, the last commit shared with {base}, to {end}."


def _path(path: str) -> str:
    return code(shorten(path, _LONGEST_PATH))


def _broken(change: dict[str, str]) -> str:
    if change["what"] == "model":
        return prose(f"{change['name']} {change['reason']}")
    return f"{change['what']} {code(shorten(change['name'], 80) or ' ')}: {prose(change['reason'])}"


def _gist(verdict: Verdict) -> str:
    """Return the one most important thing to say of a model, for its line in the list."""
    if not verdict.new:
        return "deleted"
    if first := verdict.breaking[:1]:
        others = len(verdict.breaking) - 1
        return _broken(first[0]) + (f", and {others:,} more" if others else "")
    if not (verdict.product and verdict.old):
        return ""
    events = [*verdict.product.events, *verdict.product.outside]
    if not events:
        return "no node differs" if verdict.caveats else prose(verdict.product.headline)
    return prose(shorten(events[0], 160)) + (", and more" if events[1:] else "")


def _verdict_line(verdict: Verdict, is_brief: bool) -> str:
    line = f"- **{_grade(verdict).capitalize()}** {_path(verdict.path)}"
    if verdict.is_renamed:
        line += f"{'' if _grade(verdict) == 'renamed' else ', renamed'} from {_path(verdict.old)}"
    caveats = verdict.caveats
    if is_brief:
        remarks = ["deleted" * (not verdict.new), *map(prose, caveats)]
    else:
        remarks = [_gist(verdict), *(f"**{prose(caveat)}**" for caveat in caveats)]
    return " — ".join(filter(None, [line, "; ".join(filter(None, remarks))]))


def _verdict_lines(verdicts: Sequence[Verdict], room: int) -> list[str]:
    """Return a line for each verdict. If those exceed `room`, as many brief ones as fit."""
    lines = [_verdict_line(verdict, is_brief=False) for verdict in verdicts]
    if _size(lines) <= room:
        return lines
    return _as_many_as_fit((_verdict_line(verdict, is_brief=True) for verdict in verdicts), room)


def _capped(lines: Sequence[str]) -> list[str]:
    rest = len(lines) - _MOST_EVENTS
    return [*lines[:_MOST_EVENTS], *[f"and {rest:,} more"] * (rest > 0)]


def _events(verdict: Verdict) -> str:
    """Return a model's section of errors and changes; empty if it has none."""
    lines = [f"**Error:** {prose(error.told('command'))}" for error in verdict.errors]
    if verdict.breaking[1:]:  # the verdict has room for one
        lines += _capped([f"**Breaking:** {_broken(change)}" for change in verdict.breaking])
    lines += _capped([f"external data {_path(name)} differs" for name in verdict.data])
    if told := verdict.product:
        lines += _capped([*map(prose, told.events)] if verdict.old and verdict.new else [])
        lines += map(prose, [*told.outside, *verdict.notes])
    listed = "\n".join(f"- {line}" for line in lines)
    return listed and f"### {_path(verdict.path)}\n\n{listed}"


def _figures(verdict: Verdict, stem: str) -> dict[str, str]:
    """Return a model's light and dark SVG by file name; none unless a node differs."""
    product = verdict.product
    if not (product and (picture := product.picture) and product.data["distance"]):
        return {}
    name = re.sub(r"[^A-Za-z0-9]+", "-", verdict.path.rpartition("/")[2].partition(".")[0])
    stem = f"{stem}-{name[:40]}".rstrip("-")
    return {f"{stem}.{t}.svg": write_svg(picture._replace(theme=t)) for t in ("light", "dark")}


def _detail(verdict: Verdict, figures: dict[str, str], most: int | None) -> str:
    """Return a model's figure and listing in a folded block, cut to `most` lines if given."""
    assert verdict.product
    lines = verdict.product.text.split("\n")
    if most and len(lines) > most:
        lines[most - 1 :] = [f"… {len(lines) - most + 1:,} more lines"]
    listing = markdown.block("\n".join(shorten(line, 300) for line in lines))
    if not (figures and verdict.product.picture):
        return markdown.folded("Listing", listing)
    light, dark = figures
    picture = markdown.picture(light, dark, shorten(verdict.product.picture.alt, 300))
    return markdown.folded("Figure and listing", f"{picture}\n\n{listing}")


def _closing(unlisted: Sequence[Verdict], untold: int, unfolded: int) -> str:
    """Say what was left out for lack of room; empty if nothing was."""
    missing = [
        f"{counted(len(unlisted), 'more model')} ({_tally(unlisted)})" * bool(unlisted),
        f"the events of {counted(untold, 'model')}" * bool(untold),
        f"the detail of {counted(unfolded, 'model')}" * bool(unfolded),
    ]
    said = "; ".join(filter(None, missing))
    return said and f"Left out to fit a comment: {said}. `sphinx-onnx diff` compares any one."
