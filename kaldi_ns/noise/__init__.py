"""Ways to get a noise model from noisy frames, one module for each."""
