"""Training of every model, and the noisy data to train and test on."""
