"""Files as git has them. Nothing here fetches, or runs what a repository configures."""
