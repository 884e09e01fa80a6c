"""Weighs the evidence for a pair of tracks, and gives a score and a verdict."""
