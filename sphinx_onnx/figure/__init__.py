"""onnx-dot: which boxes a graph becomes, and how they are arranged."""
