"""onnx-diff: what differs between two models, as text and as a figure."""
