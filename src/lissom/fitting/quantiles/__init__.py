"""What a quantile model needs beyond other fits: a first look at the noise, a smooth loss, and its learning rate."""
