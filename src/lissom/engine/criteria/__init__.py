"""What smoothing parameters minimise. Each criterion has a file."""
