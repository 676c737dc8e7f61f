"""A figure as HTML, with its script and style."""
