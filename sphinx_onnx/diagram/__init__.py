"""Boxes and edges with their text, before layout; text widths and the palette."""
