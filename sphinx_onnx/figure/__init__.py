"""onnx-dot: which boxes a graph becomes, and what they say."""
