"""The call that the Graphviz worker answers."""

import os

import pygraphviz

os.environ["SOURCE_DATE_EPOCH"] = "0"  # for the builds that compress a PDF's date


def render(dot: str, file_format: str) -> bytes:
    """Return DOT source as a file of this format, made by pygraphviz."""
    # layout() and then draw() on one graph crashes; one draw() on a fresh graph does not.
    return bytes(pygraphviz.AGraph(string=dot).draw(format=file_format, prog="dot"))
