"""Which rows each fold tests and trains on: the rules, and their assignment in memory and on lazy sources."""
