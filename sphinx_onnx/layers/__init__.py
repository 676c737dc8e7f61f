"""What a group of nodes computes, by its common name. Each kind has a file of its own."""
