"""The names of the methods, and what each one reads. This imports nothing heavy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from samesong._util.arguments import parse_names
from samesong.errors import InputError
from samesong.features.descriptors import TONAL

OWN = "samesong"
PAIRWISE_NAMES = ("ftm2d", "simple", "qmax", "dmax", "ssm", "early-fusion", "early-fusion-snf")
COLLECTION = ("qmax-star", "late-fusion")
TEXT = ("title", "pre-title", "lyrics", "title-lyrics", "pre-title-lyrics", "title-lyrics-audio")
CHROMAS = ("crema", "hpcp", "cens")


@dataclass(frozen=True, slots=True)
class Baseline:
    """A published audio method, on one kind of chroma."""

    name: str
    chroma: str = CHROMAS[0]

    @property
    def reads_chroma(self) -> bool:
        return self.name != "ssm"

    @property
    def reads_mfcc(self) -> bool:
        return self.name.startswith(("ssm", "early-fusion"))

    @property
    def reads(self) -> tuple[str, ...]:
        """The features that it reads. Beats it can do without."""
        beats = self.reads_mfcc or self.name == "ftm2d"
        return (self.chroma,) * self.reads_chroma + ("mfcc",) * self.reads_mfcc + ("beats",) * beats

    @property
    def sets(self) -> tuple[str, ...]:
        """Those that a catalog holds only where they were asked for."""
        return tuple(name for name in self.reads if name != "crema")

    @property
    def shortlist(self) -> int | None:
        """How many candidates by audio it verifies, where it is too slow for the usual number."""
        return 100 if self.reads_mfcc else None

    def finds_all(self, sets: Mapping[str, bytes]) -> bool:
        """Whether a track's descriptor sets hold what it reads."""
        return all(sets.get(name) for name in (TONAL, *self.sets) if name != "beats")


def reads_audio(method: str) -> bool:
    return method not in TEXT or method.endswith("audio")


def parse_methods(names: str | Iterable[str]) -> list[str]:
    return parse_names(names, "method", (OWN, *PAIRWISE_NAMES, *COLLECTION, *TEXT))


def parse_chromas(names: str | Iterable[str]) -> list[str]:
    return parse_names(names, "chroma", CHROMAS)


def parse_verifier(method: str | None, chroma: str | None = None) -> Baseline | None:
    """The method that judges the audio in a query or comparison. None is samesong's own."""
    name, *others = parse_methods(method or OWN)
    kind, *more = parse_chromas(chroma or CHROMAS[0])
    if others or more:
        raise InputError("only `evaluate` takes several methods or chromas")
    if name not in (OWN, *PAIRWISE_NAMES):
        raise InputError(
            f"{name} ranks a whole set, so it is for `evaluate`: use one of {', '.join(PAIRWISE_NAMES)}"
        )
    if chroma and not (name != OWN and Baseline(name).reads_chroma):
        raise InputError(f"the method {name} takes no chroma")
    return None if name == OWN else Baseline(name, kind)
