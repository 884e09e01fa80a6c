"""Trains the segment encoder: `python -m training`. See docs/training.md."""
