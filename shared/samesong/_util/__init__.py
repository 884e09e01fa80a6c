"""Threads, processes and files: the plumbing that the other packages share."""
