"""How a criterion is minimised."""
