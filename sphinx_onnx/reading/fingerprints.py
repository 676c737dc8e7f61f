"""What a diff keeps of a weight's payload: its hash and its sketch."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import IO, Any

DIGEST_KEY = "sphinx_onnx.sha256"
SKETCH_KEY = "sphinx_onnx.sketch"
_CHUNK_BYTES = 2**20
_LONGEST_ROW = 2**28  # bytes
_BFLOAT16 = 16
_FLOATS = {1: "<f4", 10: "<f2", 11: "<f8", _BFLOAT16: "<u2"}  # by their numbers in onnx.proto


def fingerprints(
    stream: IO[bytes], length: int, dims: Sequence[int], data_type: int, head: bytes = b""
) -> dict[str, str]:
    """Read a payload of `length` bytes, of which `head` is read already.

    Raises EOFError if the stream ends first.
    """
    import numpy as np  # only a diff pays for it

    from sphinx_onnx.model.sketches import matrix_shape, sketch

    digest, (rows, width) = hashlib.sha256(), matrix_shape(dims)
    code = _FLOATS.get(data_type, "")
    row = width * np.dtype(code or "u1").itemsize
    is_sketched = code and 0 < row <= _LONGEST_ROW and rows * row == length
    step = row * math.ceil(_CHUNK_BYTES / row) if is_sketched else _CHUNK_BYTES

    def chunks() -> Iterator[bytes]:
        for start in range(0, length, step):
            wanted, known = min(step, length - start), b"" if start else head
            chunk = known + stream.read(wanted - len(known))
            if len(chunk) < wanted:
                raise EOFError
            digest.update(chunk)
            yield chunk

    def block(chunk: bytes) -> Any:
        numbers = np.frombuffer(chunk, code).reshape(-1, width)
        return (numbers.astype("<u4") << 16).view("<f4") if data_type == _BFLOAT16 else numbers

    if not is_sketched:
        sum(1 for _ in chunks())
        return {DIGEST_KEY: digest.hexdigest()}
    packed = sketch(map(block, chunks()), dims)
    return {DIGEST_KEY: digest.hexdigest(), SKETCH_KEY: packed}
