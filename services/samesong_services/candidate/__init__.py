"""Keeps one shard of the shortlist index current, and searches it."""
