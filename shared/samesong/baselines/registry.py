"""From a method's name to its code."""

from samesong.alignment.traces import DMAX, QMAX
from samesong.baselines.blocks import BlockMethod
from samesong.baselines.ftm2d import Ftm2d
from samesong.baselines.pairwise import Pairwise
from samesong.baselines.qmax import Traced
from samesong.baselines.simple import Simple

PAIRWISE: dict[str, Pairwise] = {
    "ftm2d": Ftm2d(),
    "simple": Simple(),
    "qmax": Traced(QMAX),
    "dmax": Traced(DMAX),
    "ssm": BlockMethod("none"),
    "early-fusion": BlockMethod("mean"),
    "early-fusion-snf": BlockMethod("snf"),
}
