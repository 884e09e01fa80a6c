"""The names of the methods, and what each one reads. This imports nothing heavy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from samesong.errors import InputError

OWN = "samesong"
PAIRWISE = ("ftm2d", "simple", "qmax", "dmax", "ssm", "early-fusion", "early-fusion-snf")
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
    def reads_beats(self) -> bool:
        return self.reads_mfcc or self.name == "ftm2d"


def parse_methods(names: str | Iterable[str]) -> list[str]:
    """From names, or from one string of them with commas between."""
    return _parse(names, "method", (OWN, *PAIRWISE, *COLLECTION, *TEXT))


def parse_chromas(names: str | Iterable[str]) -> list[str]:
    return _parse(names, "chroma", CHROMAS)


def parse_verifier(method: str | None, chroma: str | None = None) -> Baseline | None:
    """The method that judges the audio in a query or comparison. None is samesong's own."""
    name, *others = parse_methods(method or OWN)
    kind, *more = parse_chromas(chroma or CHROMAS[0])
    if others or more:
        raise InputError("only `evaluate` takes several methods or chromas")
    if name not in (OWN, *PAIRWISE):
        raise InputError(
            f"{name} ranks a whole set, so it is for `evaluate`: use one of {', '.join(PAIRWISE)}"
        )
    if chroma and not (name != OWN and Baseline(name).reads_chroma):
        raise InputError(f"the method {name} takes no chroma")
    return None if name == OWN else Baseline(name, kind)


def _parse(names: str | Iterable[str], what: str, known: Sequence[str]) -> list[str]:
    parts = (part for name in ([names] if isinstance(names, str) else names) for part in name.split(","))
    chosen = list(dict.fromkeys(part.strip().lower().replace("_", "-") for part in parts if part.strip()))
    for name in chosen or [""]:
        if name not in known:
            raise InputError(f"{name[:40]!r} is not a {what}: use {', '.join(known)}")
    return chosen
