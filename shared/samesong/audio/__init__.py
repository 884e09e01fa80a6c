"""Reads audio files: their samples, tags and identity."""
