"""A table of models, put together from their rows. It needs neither onnx nor Sphinx."""
