"""What to show: a graph, a tree or a diff becomes one Diagram."""
