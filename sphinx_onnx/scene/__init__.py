"""One graph as a figure sees it, and the views of it that diagrams show."""
