"""A request becomes a product, through the cache."""
