"""What produces expansions of the loss: a quadratic that costs no passes, or sums over the rows."""
