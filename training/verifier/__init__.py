"""Fits what judges a pair of recordings: `python -m training.verifier`."""
