"""onnx-text: a graph as lines of text."""
