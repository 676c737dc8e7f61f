"""Pure functions of a model: order, select, fold, count, match."""
