"""Call the user's git.

Only commands that read objects, references or the index are used. None of them reads a working
file, so no filter runs, and none shows a patch, so no diff driver does.
"""

import functools
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from sphinx_onnx.diagnostics import Error, Subtype, shorten

_SETTINGS = (
    "core.fsmonitor=",  # a program, which reading the index would start
    f"core.hooksPath={os.devnull}",
    # With these, git streams a blob where it would load it or map its whole pack.
    "core.bigFileThreshold=1m",
    "core.packedGitWindowSize=8m",
    "core.packedGitLimit=32m",
)
_ENVIRONMENT = {
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # stops a git that is too old to know the former
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")
_UNSHALLOW = "run 'git fetch --unshallow', or check out with fetch-depth: 0"


class NotFetched(Error):
    """The file is in the repository, but its content is not on this disk."""

    def __init__(self, message: str) -> None:
        super().__init__(Subtype.LOAD, message)


class Repository:
    """The repository that a folder is in."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._environment = os.environ | _ENVIRONMENT
        if folder != Path():  # a hook sets these for its own folder
            self._environment.pop("GIT_DIR", None)
            self._environment.pop("GIT_WORK_TREE", None)
        found = self._run(["rev-parse", "--show-prefix"])
        if b"not a git repository" in found.stderr:
            cause = f"'{shorten(str(folder.absolute()), 200)}' is not in a git repository"
            raise Error(Subtype.LOAD, f"{cause}; work in a clone, not in a copy of its files")
        #: The way from the root to that folder: empty, or with a slash at its end.
        self.prefix = _line(_checked(found))
        self._folder = folder / self.line("rev-parse", "--show-cdup")
        self.root = self._folder.resolve()

    def _run(
        self, words: Sequence[str], output: IO[bytes] | int = subprocess.PIPE
    ) -> "subprocess.CompletedProcess[bytes]":
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        try:
            return subprocess.run(
                ["git", "-C", self._folder, *settings, *words],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env=self._environment,
            )
        except OSError as error:
            message = f"git cannot be run ({error.strerror}); install it, and put it on PATH"
            raise Error(Subtype.LOAD, message) from None

    def output(self, *words: str) -> str:
        """Run git and return all that it prints. In a partial clone, failure is `NotFetched`."""
        return os.fsdecode(self._fetched(self._run(words)))

    def line(self, *words: str) -> str:
        """Run git and return the one line that it prints. Raise if it fails."""
        return _line(_checked(self._run(words)))

    def answer(self, *words: str) -> str:
        """Run git and return what it prints, or an empty text if it fails."""
        done = self._run(words)
        return "" if done.returncode else _line(done.stdout)

    def copy(self, blob: str, target: IO[bytes]) -> None:
        self._fetched(self._run(["cat-file", "blob", blob], target))

    def _fetched(self, done: "subprocess.CompletedProcess[bytes]") -> bytes:
        """Return git's output, and blame a failure on a partial clone if this is one."""
        partial = r"^(remote\..*\.promisor|extensions\.partialclone)$"
        if done.returncode and self.answer("config", "--get-regexp", partial):
            cause = "this partial clone lacks an object, and nothing is fetched"
            remedy = "check that revision out once, or clone without --filter"
            raise NotFetched(f"{cause}; {remedy}")
        return _checked(done)

    def path_of(self, name: str) -> Path:
        """Return where git keeps a file of its own, such as `index`."""
        return self.root / self.line("rev-parse", "--git-path", name)

    @functools.cached_property
    def lfs_objects(self) -> Path:
        shared = self.root / self.line("rev-parse", "--git-common-dir")
        return shared / (self.answer("config", "--get", "lfs.storage") or "lfs") / "objects"

    @functools.cached_property
    def hash_name(self) -> str:
        return self.answer("config", "--get", "extensions.objectformat") or "sha1"

    @property
    def has_working_tree(self) -> bool:
        return self.line("rev-parse", "--is-inside-work-tree") == "true"

    @property
    def _is_shallow(self) -> bool:
        return self.answer("rev-parse", "--is-shallow-repository") == "true"

    def commit(self, revision: str) -> str:
        """Return the id of the commit that a user names."""
        is_name = not revision.startswith("-") and "\0" not in revision
        verify = functools.partial(self.answer, "rev-parse", "--verify", "--quiet")
        found = verify(revision) if is_name else ""
        if _OBJECT_ID.fullmatch(found) and (commit := verify(f"{found}^{{commit}}")):
            return commit
        typed = f"'{shorten(revision, 100)}'"
        if self._is_shallow:
            remedy = f"check the name, and {_UNSHALLOW}"
            raise Error(Subtype.LOAD, f"this shallow clone has no revision {typed}; {remedy}")
        remedy = "name one branch, tag or commit, and fetch it if it is new"
        if is_name and verify(f"origin/{revision}"):
            remedy = f"nearest: 'origin/{shorten(revision, 100)}'"
        raise Error(Subtype.LOAD, f"git knows no revision {typed}; {remedy}")

    def parting(self, first: str, second: str) -> str:
        """Return the last commit that two revisions share."""
        if found := self.answer("merge-base", self.commit(first), self.commit(second)):
            return found
        both = f"'{shorten(first, 100)}' and '{shorten(second, 100)}'"
        if self._is_shallow:
            cause = f"this shallow clone does not reach back to where {both} parted"
            raise Error(Subtype.LOAD, f"{cause}; {_UNSHALLOW}")
        raise Error(Subtype.LOAD, f"{both} share no history; name a base that the other came from")


def _line(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")


def _checked(done: "subprocess.CompletedProcess[bytes]") -> bytes:
    if done.returncode:
        said = shorten(" ".join(done.stderr.decode(errors="replace").split()), 400)
        raise Error(Subtype.LOAD, f"git failed ({said}); check that 'git status' works there")
    return done.stdout
