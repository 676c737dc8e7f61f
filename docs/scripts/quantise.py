import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import quantize_dynamic

layers = " ".join(f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Relu(p{i})" for i in range(6))
before = onnx.parser.parse_model(
    f'<ir_version: 10, opset_import: ["": 21]> '
    f"mlp (float[N, 256] x0) => (float[N, 256] x6) {{ {layers} }}"
)
for i, weight in enumerate(np.random.default_rng(0).normal(size=(6, 256, 256))):
    tensor = onnx.numpy_helper.from_array(weight.astype("float32"), f"w{i}")
    before.graph.initializer.append(tensor)

with tempfile.TemporaryDirectory() as folder:
    original, quantised = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
    onnx.save(before, original)
    quantize_dynamic(original, quantised)
    after = onnx.load(quantised)
