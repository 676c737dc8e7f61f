"""Values by node, from a profile or a table, and their sums over boxes."""
