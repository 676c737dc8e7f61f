"""A Sphinx project on disk, built in a process of its own with no Graphviz on its PATH."""

import os
import re
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import onnx

CONF = 'extensions = ["sphinx_onnx"]\nnumfig = True\nversion = copyright = "1"\n'


@dataclass
class Build:
    status: int
    output: str
    warnings: list[str]
    folder: Path

    def read(self, name="index.html"):
        return (self.folder / name).read_text(encoding="utf-8")

    @property
    def text(self):
        return self.read("index.txt")


class Project:
    def __init__(self, root):
        self.root = root
        self.out = root.with_name("out")
        self.configure()

    def configure(self, text=""):
        self.write("conf.py", CONF + textwrap.dedent(text))

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, onnx.ModelProto):
            content = content.SerializeToString()
        elif isinstance(content, Path):
            content = content.read_bytes()
        elif isinstance(content, str):
            content = textwrap.dedent(content).encode()
        time.sleep(0.02)  # Sphinx compares times, which the file system rounds
        path.write_bytes(content)
        return path

    def page(self, body, name="index"):
        """The body's first line is line 4."""
        self.write(f"{name}.rst", "Title\n=====\n\n" + textwrap.dedent(body).lstrip("\n"))

    def command(self, builder="html", *flags, out=None):
        out = out or self.out
        places = ["-d", out / ("gettext-trees" if builder == "gettext" else "trees")]
        return [
            sys.executable,
            "-m",
            "sphinx",
            "-b",
            builder,
            "--no-color",
            *flags,
            *places,
            self.root,
            out / builder,
        ]

    def build(self, builder="html", *flags, out=None, **environment):
        done = subprocess.run(
            self.command(builder, *flags, out=out),
            capture_output=True,
            encoding="utf-8",
            env={**os.environ, "PATH": "", "PYTHONUTF8": "1", **environment},
            cwd=self.root.parent,
            timeout=300,
        )
        assert "Traceback" not in done.stderr, done.stderr[-1500:]
        warnings = [
            line for line in done.stderr.splitlines() if re.search("(WARNING|ERROR):", line)
        ]
        return Build(done.returncode, done.stdout, warnings, (out or self.out) / builder)

    def build_cleanly(self, builder="html", *flags, **more):
        build = self.build(builder, "-W", *flags, **more)
        assert (build.status, build.warnings) == (0, []), build.warnings
        return build

    def build_with_any_fonts(self, builder="html", *flags, **more):
        """As `build_cleanly`, for hostile names: the machine may have no font for Japanese."""
        build = self.build(builder, *flags, **more)
        warnings = [each for each in build.warnings if "no installed font has '入力'" not in each]
        assert (build.status, warnings) == (0, []), warnings
        return build
