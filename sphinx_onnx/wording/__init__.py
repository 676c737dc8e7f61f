"""How numbers, types and tables read."""
