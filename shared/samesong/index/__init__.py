"""Shortlists the tracks that are worth verifying."""
