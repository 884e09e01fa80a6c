"""Stores tracks and their descriptors."""
