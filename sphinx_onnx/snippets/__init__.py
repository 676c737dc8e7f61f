"""Running Python, and knowing when to run it again."""
