import subprocess

import pytest
from bs4 import BeautifulSoup

from sphinx_onnx.cli import main


@pytest.fixture
def rendered(program):
    """Read Markdown with a parser that the package does not use."""

    def render(path):
        command = [program("pandoc"), "--from=gfm", "--wrap=none", "--no-highlight", path]
        return BeautifulSoup(subprocess.check_output(command).decode(), "html.parser")

    return render


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*words):
        status = main(list(map(str, words)))
        return status, *capsys.readouterr()

    return call
