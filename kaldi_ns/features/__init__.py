"""From audio and Kaldi features to log-Mel frames, and back."""
