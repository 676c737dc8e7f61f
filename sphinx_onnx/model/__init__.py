"""The model as frozen dataclasses, on the standard library alone."""
