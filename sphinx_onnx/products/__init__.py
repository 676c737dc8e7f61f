"""What each command makes of its models."""
