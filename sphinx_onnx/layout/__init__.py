"""Where boxes and edges go. Here y runs along the flow, and x across it."""
