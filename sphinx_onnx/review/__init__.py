"""Models under review: all that changed between two revisions, or one that git hands over."""
