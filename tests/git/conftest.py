import os

import pytest
from repositories import Repo

from sphinx_onnx.cli import main


@pytest.fixture
def repo(tmp_path, monkeypatch, program):
    """The current folder, in which the tester's own git settings have no say."""
    program("git")
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    settings = tmp_path / "settings"
    settings.write_text("[user]\nname = A\nemail = a@example.invalid\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    made = Repo(tmp_path / "le dépôt")
    made.root.mkdir()
    made.git("init", "-q", "-b", "main")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def lfs(repo, program):
    program("git-lfs")
    repo.use_lfs()
    return repo


@pytest.fixture(params=["repo", "lfs"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def run(capsys):
    return lambda *words: (main(list(map(str, words))), *capsys.readouterr())
