"""From a method's name to its code."""

from samesong.research.baselines.blocks import BlockMethod
from samesong.research.baselines.ftm2d import Ftm2d
from samesong.research.baselines.pairwise import Pairwise
from samesong.research.baselines.qmax import Traced
from samesong.research.baselines.simple import Simple
from samesong.research.baselines.traces import DMAX, QMAX

PAIRWISE: dict[str, Pairwise] = {
    "ftm2d": Ftm2d(),
    "simple": Simple(),
    "qmax": Traced(QMAX),
    "dmax": Traced(DMAX),
    "ssm": BlockMethod("none"),
    "early-fusion": BlockMethod("mean"),
    "early-fusion-snf": BlockMethod("snf"),
}
