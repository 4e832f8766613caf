"""Kaldi data directories: reading one, and making a denoised copy in parallel jobs."""
