project = "A small model zoo"
version = "1"
copyright = "the sphinx-onnx developers"
extensions = ["sphinx_onnx"]
exclude_patterns = ["_build"]

# Every table, number, card and figure of the U-Net is for this size.
onnx_models = {"../models/unet.onnx": {"inputs": "image=1x3x256x256"}}
onnx_defaults = {"onnx-summary": {"sections": "overview, io, layers"}}
