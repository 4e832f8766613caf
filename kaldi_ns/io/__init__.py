"""Files: Kaldi tables, audio, CTM, data directories and models."""
