"""Recognisers for `kaldi-ns tune --decode`. Each is a program: `python -m kaldi_ns.decoders.NAME`.

It takes a data directory last, and prints each key with its words. None is needed to denoise.
"""
