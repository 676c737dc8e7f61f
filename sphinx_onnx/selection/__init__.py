"""The part of a model that options choose: selectors, annotations and its parameters."""
