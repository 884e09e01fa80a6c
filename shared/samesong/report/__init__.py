"""Shows matches: the plot of a pair, and a page on which to hear and review many."""

from samesong.report.comparison import plot_comparison
from samesong.report.figure import Picture, draw
from samesong.report.page import write_groups, write_queries

__all__ = ["Picture", "draw", "plot_comparison", "write_groups", "write_queries"]
