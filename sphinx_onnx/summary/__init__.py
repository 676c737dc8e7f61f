"""onnx-summary: the model card."""
