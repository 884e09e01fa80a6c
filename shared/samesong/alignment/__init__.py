"""Compiled kernels that align two recordings."""
