"""Find the models of a directive: files, revisions, earlier directives, ONNX text or Python."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sphinx.environment import BuildEnvironment

from sphinx_onnx.diagnostics import Error, Subtype, suggest
from sphinx_onnx.ext.pages import ModelFile, Origin, Page, new_token, writers_of
from sphinx_onnx.ext.settings import cache_of
from sphinx_onnx.ext.staleness import history_of
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.tabling.naming import at_revision, working_path
from sphinx_onnx.options import SnippetOptions
from sphinx_onnx.reading import committed, file_states, files, globs, paths
from sphinx_onnx.reading.file_states import FileQuery
from sphinx_onnx.reading.source import NO_MODEL, Source
from sphinx_onnx.snippets import client
from sphinx_onnx.snippets.cells import (
    Run,
    Snippet,
    is_python,
    script_cell,
    split_script,
    without_prompts,
)
from sphinx_onnx.snippets.history import History, Writer, left_by

if TYPE_CHECKING:
    from sphinx_onnx.model.overlay import Overlay
    from sphinx_onnx.reading.spreadsheets import Spreadsheet

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|#.*|=>|[<({>)}]')
_STARTS_AS_PYTHON = re.compile(r"(\s|#.*\n)*((import|from|def|class) +\w|\w+ *=[^>])")
_FUNCTION_HEADER = re.compile(r"(\s|#.*\n)*<(?![^>]*\bir_version\b)[^>]*\bdomain\s*:")


def is_onnx_text(body: str) -> bool:
    return "=>" in body and not (_STARTS_AS_PYTHON.match(body) or is_python(body))


def _split_models(text: str) -> list[str]:
    """Cut after each graph's closing brace. A function stays with the graph before it."""
    models: list[str] = []
    depth = start = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("<", "(", "{")) - (token[0] in (">", ")", "}"))
        if token[0] == "}" and not depth:
            piece, start = text[start : token.end()], token.end()
            is_function = models and _FUNCTION_HEADER.match(piece)
            models.append(models.pop() + piece if is_function else piece)
    return [*models[:-1], "".join(models[-1:]) + text[start:]]


@dataclass
class Finder:
    """Finds the `count` models of one directive, and records the files that its page depends on.

    `shown` collects the code for `show-source`, and `paths` the files that name the models.
    """

    env: BuildEnvironment
    page: Page
    options: SnippetOptions
    count: int

    def __post_init__(self) -> None:
        self.shown: list[tuple[str, str]] = []  # language and text
        self.paths: list[Path] = []
        self.borrows = False

    def from_argument(self, argument: str) -> list[Origin | None]:
        """Return the models that an argument names; None for one whose `@id` directive failed."""
        if self.count == 1:
            is_quoted = len(argument) > 2 and argument[0] == argument[-1] in "\"'"
            words = [argument[1:-1] if is_quoted else argument]
        else:
            words = _shell_words(argument)
        script = split_script(words[0]) if len(words) == 1 else None
        if script and not script[1] and not committed.address_of(words[0]):
            return [*self._from_script(*script, self._variables())]
        if len(words) != self.count:
            message = f"two models are needed, not {len(words)}"
            raise Error(Subtype.OPTION, f"{message}; give two, and quote a path with spaces")
        return [self._from_word(word, position) for position, word in enumerate(words)]

    def from_body(self, body: str, filename: str, first_line: int) -> list[Origin | None]:
        """Return the models of a body, which is ONNX text or Python to run."""
        if (code := without_prompts(body)) != body or not is_onnx_text(body):
            self.shown.append(("python" if code == body else "pycon", body))
            cell = Snippet(code, str(self._folder), filename, first_line)
            return [*self._run(cell, self._variables())]
        self.shown.append(("none", body))
        texts = [body] if self.count == 1 else _split_models(body)
        if len(texts) != self.count:
            message = f"two models are needed, not {len(texts)}; write one after the other"
            raise Error(Subtype.OPTION, message)
        return [Source(text.encode(), "onnxtxt", "the body") for text in texts]

    def from_patterns(
        self, text: str, pass_over: Callable[[Error], None]
    ) -> dict[Path, tuple[Origin, Path]]:
        """Return the models of paths, patterns and folders, with their files, by what names them.

        One that finds nothing is handed to `pass_over`, and costs only itself.
        """
        is_one = os.path.lexists(self._located(text))
        found: dict[Path, tuple[Origin, Path]] = {}
        for word in filter(None, [text] if is_one else (w.rstrip(",") for w in _shell_words(text))):
            try:
                if address := committed.address_of(word, self._folder):
                    path = self._use_committed(address)
                    found[at_revision(path, address.revision)] = address, path
                else:
                    for path, label in self._matches(word):
                        found[path] = self._named_file(path, label), path
            except Error as error:
                pass_over(error)
        return found

    def extra(self, spelt: str) -> Spreadsheet:
        from sphinx_onnx.reading import extras  # most builds need neither this nor `overlays`

        path = self._path(spelt)
        self._use(path)
        return extras.from_file(path, spelt)

    def overlay(self, given: str | Mapping[Any, Any]) -> Overlay:
        """Read an overlay from a mapping or a file.

        A file is read now, as a later snippet may save another under the same name.
        """
        from sphinx_onnx.reading import overlays

        if isinstance(given, Mapping):  # from onnx_defaults
            return overlays.from_mapping(given)
        path = self._path(given)
        self._use(path)
        return overlays.from_file(path, given)

    def _variables(self) -> tuple[str, ...]:
        names = self.options.variable or (("model",) if self.count == 1 else ("before", "after"))
        if len(names) != self.count:
            raise Error(
                Subtype.OPTION, f"option 'variable' has {len(names)} names; give {self.count}"
            )
        return names

    def _path(self, spelt: str) -> Path:
        paths.refuse_url(spelt)
        return Path(file_states.full_path(self._located(spelt)))

    def _use(self, path: Path) -> bool:
        """Make the page depend on a file. Return whether an earlier snippet writes it."""
        content = FileQuery("content", str(path))
        is_written = content in left_by(writers_of(self.env, self.env.docname))
        if is_written:
            self._history().restore({str(path)})
        self.env.note_dependency(str(path))
        self.page.watch(file_states.see([content if is_written else FileQuery("stamp", str(path))]))
        return is_written

    def _model_file(self, path: Path, label: str) -> Origin:
        if not self._use(path):
            return ModelFile(path, label)
        # Read it now, as a later snippet may save another model under the same name.
        source = files.from_file_cached(cache_of(self.env), path, label, hash_weights=True)
        self.page.watch(source.seen)
        return source

    def _note_model(self, path: Path) -> Path:
        self.paths.append(path)
        self.page.models.add(path)
        return path

    def _named_file(self, path: Path, label: str) -> Origin:
        return self._model_file(self._note_model(path), label)

    def _use_committed(self, address: committed.Address) -> Path:
        """Make the page depend on a revision. Return where the working tree has that file."""
        self.page.watch(file_states.see([address.look]))
        return self._note_model(working_path(address))

    def _matches(self, word: str) -> list[tuple[Path, str]]:
        """Return each file that a word means, with its label. The page notices any that joins."""
        path = self._path(word)
        if written := left_by(writers_of(self.env, self.env.docname)):
            self._history().restore({look.path for look in written})
        if not (query := globs.query_of(path)):
            return [(path, word)]
        self.page.watch(file_states.see([query]))
        start = self.env.srcdir if word.startswith("/") else self._folder
        found = globs.models_in(query, word)
        return [(each, Path(os.path.relpath(each, start)).as_posix()) for each in found]

    def _history(self) -> History:
        self.page.interpreter = self.page.interpreter or client.interpreter_key()
        return history_of(self.env, self.page.interpreter, self.env.docname)

    def _located(self, spelt: str) -> Path:
        """Resolve a path as Sphinx does, but keep symbolic links, as they may be redirected."""
        spelt = spelt.replace("\\", "/")
        return Path(self.env.srcdir if spelt.startswith("/") else self._folder, spelt.lstrip("/"))

    @property
    def _folder(self) -> Path:
        return Path(self.env.doc2path(self.env.docname)).parent

    def _depended_on(self, spelt: str) -> list[FileQuery]:
        """Return the queries that watch a file, all in a folder, or the matches of a pattern."""
        path = self._path(spelt)
        self._history().restore({str(path)})
        if os.path.isfile(path):  # noqa: PTH113 (Path's own tests raise on too long a name)
            return [FileQuery("content", str(path))]
        folder, pattern = path, "**/*"
        if not os.path.exists(path):  # noqa: PTH110
            if not globs.has_wildcard(spelt):
                raise Error(Subtype.OPTION, f"depends: {paths.absence(path, spelt, ())}")
            folder = next(parent for parent in path.parents if os.path.isdir(parent))  # noqa: PTH112
            pattern = path.relative_to(folder).as_posix()
        contents = (FileQuery("content", str(x)) for x in file_states.matches(folder, pattern))
        return [FileQuery("matches", str(folder), pattern), *contents]

    def _from_word(self, word: str, position: int) -> Origin | None:
        if word.startswith("@"):
            name, named = word[1:].strip().lower(), self.page.named
            if name not in named:
                remedy = suggest(name, named) if named else "give that :id: to a directive above"
                cause = f"no earlier directive of the page has the id '{name}'"
                raise Error(Subtype.OPTION, f"{cause}; {remedy}")
            self.borrows = True
            self.paths += named[name].paths
            return named[name].origin
        if address := committed.address_of(word, self._folder):
            self._use_committed(address)
            return address
        if self.count == 2 and files.is_null(word):
            return NO_MODEL
        if script := split_script(word):
            variable = self._variables()[position] if self.options.variable else "model"
            return self._from_script(*script, (variable,))[0]
        return self._named_file(self._path(word), word)

    def _from_script(self, spelt: str, function: str, variables: tuple[str, ...]) -> list[Origin]:
        path = self._note_model(self._path(spelt))
        self._use(path)
        cell = script_cell(path, spelt)
        self.shown.append(("python", cell.code))
        return self._run(cell, (function,) if function else variables, calls=bool(function))

    def _run(self, cell: Snippet, variables: tuple[str, ...], calls: bool = False) -> list[Origin]:
        """Run a snippet, or take it from the cache, and return the models in `variables`."""
        env, options = self.env, self.options
        if not env.config.onnx_allow_snippets:
            raise Error(
                Subtype.SNIPPET, "onnx_allow_snippets is off; turn it on, or give a model file"
            )
        page = self.page
        if options.context == "reset":
            page.cells, page.context = [], new_token()
        cell = cell._replace(
            continues=options.context is True,
            is_cached=options.cache,
            depends=tuple(look for spelt in options.depends for look in self._depended_on(spelt)),
        )
        pre_code = env.config.onnx_pre_code
        run = Run((*page.cells, cell), variables, calls, pre_code, options.process, page.context)
        outcome = self._history().run(run, on_miss=producer.warm)
        page.cells.append(cell)
        page.watch(outcome.seen)
        if outcome.left:
            page.writers.append(Writer(run, outcome.seen, outcome.left))
        if not options.cache:
            env.note_reread()
        for look in outcome.seen:
            if look.how == "content" and Path(look.path).is_file():
                env.note_dependency(look.path)
        return [self._model_file(v, v.name) if isinstance(v, Path) else v for v in outcome.values]


def _shell_words(argument: str) -> list[str]:
    try:
        return shlex.split(argument.replace("\\", "\\\\") if "\\ " not in argument else argument)
    except ValueError:
        raise Error(Subtype.OPTION, "a quote in the paths is not closed; close it") from None
