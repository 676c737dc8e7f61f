"""Modules, repeats and spans as one tree of blocks."""
