"""Text plots, tables, and the wording that figures share with them."""
