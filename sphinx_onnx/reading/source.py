"""A model on its way to a worker: what the cache is keyed on."""

import functools
import hashlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # each worker imports this module, and is spared git and the cache
    from sphinx_onnx.reading.file_states import Seen


@dataclass(frozen=True)
class Source:
    """A model not yet parsed: text, or protobuf without its large weights."""

    data: bytes
    format: str = "protobuf"
    label: str = field(default="the model", compare=False)  # for errors only
    seen: "Seen" = field(default_factory=dict, compare=False)  # external data, hashed or absent
    troubles: tuple[str, ...] = field(default=(), compare=False)  # data that git could not give
    absent: tuple[str, ...] = field(default=(), compare=False)  # data that git does not have
    effort: int = field(default=0, compare=False)  # of drawing it; 0 unless it was just walked

    @functools.cached_property
    def digest(self) -> str:
        return f"{self.format}:{hashlib.sha256(self.data).hexdigest()}"


NO_MODEL = Source(b"", "absent", "'/dev/null'")  # the other side of an added or a deleted one
