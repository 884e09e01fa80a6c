"""Qmax and Dmax: the longest trace in the cross-recurrence of pooled chroma, over the root of its length."""

from collections.abc import Sequence

import numpy as np

from samesong.features.spans import even_edges, span_medians
from samesong.research.baselines.oti import transposition
from samesong.research.baselines.pairwise import HOP, Inputs, Pairwise, Reduced, View, check_count
from samesong.research.baselines.recurrence import unpadded
from samesong.research.baselines.stacks import STACK, chroma_recurrence
from samesong.research.baselines.traces import DMAX, MAX_FRAMES, QMAX, trace_path, trace_score

FRAME = 40 * HOP


class Traced(Pairwise):
    """The recurrence is nearly all of the work, so both rules are always traced."""

    measures, journal = 2, "traces"

    def __init__(self, rule: int) -> None:
        self._rule = self.forward = self.backward = rule

    def reduce(self, inputs: Inputs) -> Reduced:
        assert inputs.chroma
        values, rate = inputs.chroma
        edges = even_edges(len(values), rate, FRAME)
        check_count(len(edges) - 1, STACK, MAX_FRAMES, f"frames of {FRAME:.2f} s")
        return (span_medians(values, edges),)

    def measure(self, rows: Sequence[Reduced], columns: Sequence[Reduced], wanted: np.ndarray) -> np.ndarray:
        found = np.zeros((self.measures, *wanted.shape), np.float32)
        for i, j in np.argwhere(wanted).tolist():
            matches = chroma_recurrence(rows[i][0], columns[j][0])
            found[QMAX, i, j], found[DMAX, i, j] = trace_score(matches, QMAX), trace_score(matches, DMAX)
            del matches  # so that the next pair gets the same memory, still in cache
        return found

    def weight(self, reference: Reduced) -> float:
        return float(len(reference[0]) ** -0.5)

    def view(self, query: Reduced, match: Reduced) -> View:
        (a,), (b,) = query, match
        matches = chroma_recurrence(a, b)
        ours, theirs = ((np.arange(len(one) - STACK + 1)[:, None] + [0, STACK]) * FRAME for one in (a, b))
        cells = unpadded(matches, len(ours), len(theirs))
        return View(cells, trace_path(matches, self._rule), ours, theirs, transposition(a, b))


qmax, dmax = Traced(QMAX), Traced(DMAX)
