import sys
from pathlib import Path

import sphinx_onnx

sys.path.append(str(Path(__file__).parent / "_ext"))

project = "sphinx-onnx"
version = release = sphinx_onnx.__version__
copyright = "the sphinx-onnx developers"
extensions = ["sphinx.ext.autodoc", "sphinx_onnx", "manual"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = project
numfig = True
autodoc_member_order = "bysource"
