"""Dataflow and scopes."""
