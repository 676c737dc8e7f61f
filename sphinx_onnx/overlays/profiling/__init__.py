"""Find the nodes of a profile's kernels, which are those of a graph that the runtime rewrote."""
