"""The `onnx_models` setting: options that belong to a model, wherever it is shown."""

import contextlib
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.matching import patmatch

from sphinx_onnx.commands import COMMANDS
from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.ext.pages import pages_of
from sphinx_onnx.ext.reporting import report
from sphinx_onnx.options import Offer, option_name, parse_values, specs
from sphinx_onnx.reading import file_states, globs, paths

_SIZES = ("dims", "inputs")


class ModelOptions(NamedTuple):
    """One entry of the setting."""

    pattern: str
    path: Path  # the same, either full or from the source folder
    given: dict[str, object]  # as typed, but for the sizes
    offer: Offer


def parse(value: Mapping[Any, Mapping[str, object]]) -> tuple[ModelOptions, ...]:
    """Return the entries, those that count most first: plain paths, then later before earlier."""
    known = {name: spec for command in COMMANDS for name, spec in specs(command).items()}
    del known["view"]  # each directive has views of its own
    entries = []
    for typed, options in dict(value or {}).items():
        pattern = os.fsdecode(typed).strip().replace("\\", "/")
        given = {option_name(name): option for name, option in dict(options).items()}
        try:
            values = parse_values(known, given)
        except Error as error:
            raise Error(error.subtype, f"'{shorten(pattern, 80)}': {error.told('page')}") from None
        offer = Offer(values["dims"], values["inputs"], insists=not globs.has_wildcard(pattern))
        others = {name: option for name, option in given.items() if name not in _SIZES}
        # In a text, a leading / starts at the source folder, as it does in a page.
        path = Path(pattern.lstrip("/") if isinstance(typed, str) else pattern)
        entries.append(ModelOptions(pattern, path, others, offer))
    return tuple(sorted(entries, key=lambda entry: entry.offer.insists))[::-1]


def options_for(
    env: BuildEnvironment, command: str, models: Sequence[Path], own: Mapping[str, object]
) -> tuple[dict[str, object], tuple[Offer, ...]]:
    """Return a directive's options as typed, and the sizes that are offered to its models.

    Its `own` options go before those of its models, and those before `onnx_defaults`.
    """
    known, entries = (
        specs(command),
        [entry for entry in env.config.onnx_models if _matches(env, entry, models)],
    )
    offers = [entry.offer for entry in entries if entry.offer.dims or entry.offer.inputs]
    given = dict(env.config.onnx_defaults.get(command, {}))
    if offers:
        defaults = parse_values(known, {name: given.pop(name) for name in _SIZES if name in given})
        if defaults.get("dims") or defaults.get("inputs"):
            offers.append(Offer(defaults["dims"], defaults["inputs"]))
    for entry in reversed(entries):
        given |= {name: option for name, option in entry.given.items() if name in known}
    return given | dict(own), tuple(offers) if "dims" in known else ()


def _located(env: BuildEnvironment, entry: ModelOptions) -> Path:
    return Path(file_states.full_path(env.srcdir / entry.path))


def _matches(env: BuildEnvironment, entry: ModelOptions, models: Collection[Path]) -> bool:
    pattern = _located(env, entry)
    if entry.offer.insists or not (query := globs.query_of(pattern)):
        return pattern in models
    inside = (m.relative_to(query.path).as_posix() for m in models if m.is_relative_to(query.path))
    glob = file_states.with_ending_in_any_case(query.detail)
    spellings = glob, glob.replace("**/", "")  # for Sphinx it is a folder at least
    return any(patmatch(path, each) for path in inside for each in spellings)


def files_of(env: BuildEnvironment, entry: ModelOptions) -> list[Path]:
    """Return the model files that an entry's wildcards match. Raise if there is none."""
    query = None if entry.offer.insists else globs.query_of(_located(env, entry))
    return globs.models_in(query, entry.pattern) if query else []


def report_setting(app: Sphinx, cause: str) -> None:
    report(Error(Subtype.OPTION, f"onnx_models: {cause}"), f"{Path(app.confdir, 'conf.py')}:")


def check_use(app: Sphinx, env: BuildEnvironment) -> None:
    """Warn of an entry that names no file, once the snippets have written theirs."""
    shown = {path for page in pages_of(env).values() for path in page.models}
    for entry in env.config.onnx_models:
        if _matches(env, entry, shown):
            continue
        try:
            if not files_of(env, entry):
                with contextlib.suppress(OSError):
                    paths.require_file(_located(env, entry), entry.pattern, (".onnx",))
        except Error as error:
            report_setting(app, error.told("page"))
