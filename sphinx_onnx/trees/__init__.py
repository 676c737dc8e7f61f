"""onnx-tree: tree ensembles, as text and as a figure."""
