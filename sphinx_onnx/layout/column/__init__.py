"""Sugiyama's layered layout, frame by frame: ranks, order, ports, x, y and routes."""
