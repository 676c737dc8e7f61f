"""Compare the models that may differ, several at a time."""

import functools
from dataclasses import dataclass, field

from sphinx_onnx import workers
from sphinx_onnx.cache import Cache
from sphinx_onnx.diagnostics import Error, Subtype, own_bugs
from sphinx_onnx.git.trees import GitTree
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.products import Review
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.options import parse_options
from sphinx_onnx.reading import committed, files
from sphinx_onnx.reading.source import NO_MODEL, Source
from sphinx_onnx.review.changes import PathPair, RevisionPair


@dataclass
class Verdict:
    """What became of one model."""

    old: str
    new: str
    product: Review | None = None  # None if it failed, or only its path differs
    data: list[str] = field(default_factory=list)  # files that differ, where only those do
    errors: list[Error] = field(default_factory=list)  # why it was not compared, or not in full
    notes: list[str] = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.new or self.old

    @property
    def is_renamed(self) -> bool:
        return bool(self.old and self.new and self.old != self.new)

    @property
    def breaking(self) -> list[dict[str, str]]:
        return list(self.product.data["breaking"]) if self.product else []

    @property
    def is_breaking(self) -> bool:
        return bool(self.breaking) or not self.new

    @property
    def caveats(self) -> list[str]:
        return self.product.caveats if self.product else []

    @property
    def differs(self) -> bool:
        """Tell whether the model has changed, moved, or has weights that were not compared."""
        is_found = self.product and self.product.data["differs"]
        return bool(is_found or self.caveats or self.old != self.new)


def verdicts_of(changes: RevisionPair, draws: bool) -> list[Verdict]:
    """Return one for each model whose files differ, the gravest first."""
    judge = functools.partial(_verdict, changes, draws)
    with workers.in_threads(judge, changes.candidates()) as futures:
        found = [verdict for future in futures if (verdict := future.result())]
    return sorted(found, key=lambda v: (not v.is_breaking, not v.errors, not v.differs, v.path))


def _verdict(changes: RevisionPair, draws: bool, pair: PathPair) -> Verdict | None:
    """Compare one model between the trees; None if its path and its files are the same."""
    verdict = Verdict(*pair)
    try:
        with own_bugs():
            if all(pair) and changes.is_same_model(pair):
                verdict.data = changes.changed_data(pair)
                if not verdict.data:
                    return verdict if verdict.is_renamed else None
            _compare(changes, verdict, draws and bool(pair.new))
    except Error as error:
        verdict.errors = [error]
    return verdict


def _compare(changes: RevisionPair, verdict: Verdict, draws: bool) -> None:
    """Read both versions of a model, and fill in the verdict's product, errors and notes."""
    is_paired = bool(verdict.old and verdict.new)

    def read(tree: GitTree, path: str) -> Source:
        label = changes.label(tree, path)
        return committed.from_tree(tree, path, label, is_paired) if path else NO_MODEL

    old, new = read(changes.old, verdict.old), read(changes.new, verdict.new)
    troubles = [*old.troubles, *new.troubles]
    if new.absent and not old.absent:
        cause = f"{new.label} has lost its external data {files.quoted(new.absent[0])}"
        troubles.append(f"{cause}; add that file to git, in the model's folder")
    verdict.errors = [Error(Subtype.LOAD, trouble) for trouble in troubles]
    options = parse_options("diff", {"view": "side-by-side" if is_paired else "merged"})
    request = Request("review", options, (old, new))
    try:
        verdict.product = _produce(request, draws)
    except Error as error:
        if not draws or error.subtype is Subtype.LOAD:
            raise
        verdict.product = _produce(request, draws=False)
        verdict.notes.append(f"no figure: {error.told('command')}")
    verdict.notes += (n.message for n in verdict.product.notices if n.subtype != "load")


def _produce(request: Request, draws: bool) -> Review:
    return producer.produce(request if draws else request.as_text(), Cache())[0].of_kind(Review)
