"""What a Cox model needs beyond other fits: the times of its events, its risk sets and its baseline hazard."""
