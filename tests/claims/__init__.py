"""Layers in many spellings, each with a way to build it again from the facts that we report."""
