project = "sphinx-onnx examples"
version = "1"
copyright = "the sphinx-onnx developers"
extensions = ["sphinx_onnx"]
exclude_patterns = ["_build", "zoo"]  # the zoo is a project of its own
numfig = True
