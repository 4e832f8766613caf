"""What is learned ahead of time: mixtures, the speech and label models, and networks."""
