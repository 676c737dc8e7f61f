"""Each setting of conf.py once: its default, its check and its help."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from sphinx_onnx.cache import Cache
from sphinx_onnx.commands import COMMANDS
from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.entries import Declaration, declarations
from sphinx_onnx.ext import model_options
from sphinx_onnx.ext.page_options import PAGE_OPTIONS
from sphinx_onnx.ext.reporting import report
from sphinx_onnx.options import SnippetOptions, option_name, parse_values, specs
from sphinx_onnx.output import engine
from sphinx_onnx.snippets import client
from sphinx_onnx.value_kinds import DECLARATIONS, PAINTS, SECONDS, YES_NO, parse_seconds
from sphinx_onnx.viewer import markup

DIRECTIVES = (*COMMANDS, "table")


class Setting(NamedTuple):
    default: Any
    parse: Callable[[Any], Any]
    expected: str
    help: str
    rebuild: Literal["env", "html", ""] = "env"


def _text(value: object) -> str:
    if not isinstance(value, str | None):
        raise TypeError
    return value or ""


def _path(value: Any) -> str:
    if "\0" in (text := "" if value is None else os.fsdecode(value)):
        raise ValueError
    return os.path.expanduser(text)  # noqa: PTH111


def _defaults(value: Mapping[str, Mapping[str, object]]) -> dict[str, dict[str, object]]:
    found = {}
    for directive, given in dict(value).items():
        command = option_name(directive).removeprefix("onnx-")
        if command not in DIRECTIVES:
            nearest = suggest(str(directive), (f"onnx-{name}" for name in DIRECTIVES))
            raise Error(Subtype.OPTION, f"there is no directive '{directive}'; {nearest}")
        found[command] = {option_name(name): option for name, option in dict(given).items()}
        parse_values(specs(command) | specs(command, SnippetOptions) | PAGE_OPTIONS, found[command])
    return found


def _operators(value: object) -> tuple[Declaration, ...]:
    if not value:
        return ()
    from sphinx_onnx.operators import declaring  # imports NumPy

    return declaring.checked(declarations(value))


# fmt: off
SETTINGS = {
    "onnx_defaults": Setting(
        {}, _defaults, "a dict of options for each directive",
        "Options by directive, for pages that do not give them."),
    "onnx_models": Setting(
        {}, model_options.parse, "a dict of options for each path or pattern",
        "Options by model, such as its inputs' sizes, for every directive and role that shows it."),
    "onnx_operators": Setting(
        (), _operators, f"a dict, or {DECLARATIONS.description}",
        "The standard operator that each custom one acts as, on all pages."),
    "onnx_colors": Setting(
        (), lambda value: PAINTS.parse(value or ()), f"a dict, or {PAINTS.description}",
        "Your own colours for names of the palette, selectors or groups, on all pages."),
    "onnx_cache_dir": Setting(
        "", _path, "a path",
        "The cache's folder, relative to conf.py. By default it is in the doctree directory.", ""),
    "onnx_pre_code": Setting("", _text, "a string", "Python code to run before each snippet."),
    "onnx_allow_snippets": Setting(
        True, YES_NO.parse, "True or False", "Whether Python bodies and scripts may run."),
    "onnx_snippet_timeout": Setting(
        client.DEFAULT_TIMEOUT, parse_seconds, SECONDS, "The seconds that a snippet has.", ""),
    "onnx_layout_timeout": Setting(
        engine.DEFAULT_TIMEOUT, parse_seconds, SECONDS,
        "The seconds that Graphviz has to paint a PDF or PNG.", ""),
    "onnx_dot_command": Setting(
        "", _path, "a path", "A Graphviz dot program to use in place of the embedded one."),
    "onnx_operator_url": Setting(
        markup.OPERATOR_URL, _text, "a string",
        "Where the viewer and onnx-op link a standard operator. {op} is its type and {domain} is "
        "empty or aionnxml. An empty string turns the links off."),
}
# fmt: on


def declare(app: Sphinx) -> None:
    for name, setting in SETTINGS.items():
        app.add_config_value(name, setting.default, setting.rebuild, types=Any)


def check(app: Sphinx, config: Config) -> None:
    """Put each setting in its plain form. A wrong one warns and falls back to its default."""
    for name, setting in SETTINGS.items():
        try:
            config[name] = setting.parse(config[name])
            continue
        except Error as error:
            cause = f": {error.told('page')}"
        except (TypeError, ValueError, OverflowError):
            cause = f" cannot be {shorten(repr(config[name]), 60)}; give {setting.expected}"
        report(Error(Subtype.OPTION, name + cause), f"{Path(app.confdir, 'conf.py')}:")
        config[name] = (
            False if setting.parse is YES_NO.parse else setting.default
        )  # in doubt, no code runs
    if config.onnx_cache_dir:
        config.onnx_cache_dir = str(Path(app.confdir, config.onnx_cache_dir))


def cache_of(env: BuildEnvironment) -> Cache:
    return Cache(Path(env.config.onnx_cache_dir or Path(env.doctreedir, "onnx-cache")))


def engine_of(env: BuildEnvironment) -> engine.Engine:
    return engine.Engine(
        env.config.onnx_dot_command or None, env.config.onnx_layout_timeout, cache_of(env)
    )
