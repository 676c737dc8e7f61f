"""A Diagram becomes a geometry, SVG, PDF and PNG."""
