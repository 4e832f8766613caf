"""From checked input to denoised output: the public face, and what carries an utterance."""
