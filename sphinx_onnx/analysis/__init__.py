"""What follows from a graph alone: dataflow, plumbing, scopes, resolution and uses of weights."""
