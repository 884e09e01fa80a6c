"""Measures retrieval against labels. Nothing that ranks may import this."""
