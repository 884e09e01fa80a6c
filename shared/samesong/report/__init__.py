"""Shows matches: the plot of a pair, and a page on which to hear and review many."""

from samesong.report.comparison import plot_comparison
from samesong.report.cues import plot_timeline, write_cue_sheet
from samesong.report.figure import Picture, draw
from samesong.report.page import write_groups, write_queries

__all__ = [
    "Picture",
    "draw",
    "plot_comparison",
    "plot_timeline",
    "write_cue_sheet",
    "write_groups",
    "write_queries",
]
