"""Answers questions of a catalog: a query's matches, and the verdicts of stored links."""
