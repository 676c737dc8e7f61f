"""Diagram to DOT, to geometry, to SVG, PNG and PDF."""
