"""The part of a model that the options choose."""
