"""Files become models. Modules that import onnx run in worker processes."""
