"""All that is known of each operator."""
