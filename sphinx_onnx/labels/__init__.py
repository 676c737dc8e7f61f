"""What a box says."""
