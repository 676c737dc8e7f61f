"""What a job is asked for. It passes between processes, and needs no onnx."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

from sphinx_onnx import commands
from sphinx_onnx.options import Options
from sphinx_onnx.reading.source import Source

Medium = Literal["screen", "viewer", "paper"]  # with DOT; with the viewer's data; a shorter page


@dataclass(frozen=True)
class Request:
    """A command, with its options and the models that it is about."""

    command: str
    options: Options
    sources: tuple[Source, ...]
    medium: Medium = "screen"
    name: str = "model"
    selectors: tuple[str, ...] = ()  # for the command `links`

    @property
    def draws(self) -> bool:
        return commands.draws(self.command, self.options.view)

    def with_view(self, view: str) -> "Request":
        return dataclasses.replace(self, options=dataclasses.replace(self.options, view=view))

    def as_text(self, view: str = "outline") -> "Request":
        """Return the listing that stands in for a figure. `view` is that for `onnx-dot`."""
        if self.command == "dot":
            return dataclasses.replace(self.with_view(view), command="text")
        return self.with_view("text") if self.draws else self
