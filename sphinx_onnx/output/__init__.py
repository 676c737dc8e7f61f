"""A picture of shapes and text, and the writers of each file format."""
