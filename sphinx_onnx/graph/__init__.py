"""Dataflow, scopes, selectors and parts."""
