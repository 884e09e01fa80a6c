"""Which copy of a recording is the most faithful. The sound decides, and the format only between equals."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from samesong.features.descriptors import QUALITY
from samesong.features.quality import Quality
from samesong.features.soundness import is_sound

_SAME_SPEED = 0.012  # as a logarithm
_AUDIBLE = 20_000  # Hz
_UNCOMPRESSED = re.compile(r"pcm_(?!.law|[su]8)")
_LOSSLESS = re.compile(r"flac|alac|ape|wavpack|tta|tak|shorten|wmalossless|mlp|truehd|mp4als|dsd_|dst")
_BIN = re.compile(
    r"(^|[/\\])([#@.]recycle|\$recycle\.bin|recycle[rd]|\.?trash(es|-\d+)|\.trash|share[/\\]trash)[/\\]", re.I
)
_BEST = 1e7  # bits a second; more than any lossy codec has
_DECODED = 1  # less than any has: the file is no better than its source, and larger

Speeds = Mapping[int, float]  # of each copy by its key, against any common reference


class Member(NamedTuple):
    """`filled` counts its metadata fields. `quality` is that set.

    `gone`: its file is surely not there. `away`: it cannot be reached now, as on a drive that is unplugged.
    `preferred`: the user wants it kept, whatever its sound.
    """

    key: int
    id: str
    path: str | None
    year: int | None
    filled: int
    duration: float | None
    warning: str | None
    codec: str | None
    bit_rate: int | None
    quality: bytes | None
    collection: str | None = None
    gone: bool = False
    away: bool = False
    preferred: bool = False


class _Copy(NamedTuple):
    member: Member
    sound: Quality | None
    damaged: bool
    speed: float  # its logarithm
    votes: int  # the copies at this speed
    odds: float  # the log odds that this speed is the original's, by the best evidence among those copies


class _Rule(NamedTuple):
    """Higher merit wins, by more than `margin`. A copy whose merit is unknown neither wins nor loses."""

    reason: str
    merit: Callable[[_Copy], float | None]
    margin: float = 0

    def beats(self, a: _Copy, b: _Copy) -> bool:
        ours, theirs = self.merit(a), self.merit(b)
        return ours is not None and theirs is not None and ours > theirs + self.margin


def _heard(reason: str, merit: Callable[[Quality], float | None], margin: float = 0) -> _Rule:
    return _Rule(reason, lambda copy: merit(copy.sound) if copy.sound else None, margin)


def _bandwidth(copy: _Copy) -> float | None:
    """A lossless file gets the benefit of the doubt, since a codec's noise can pass for treble."""
    return copy.sound and math.log(min(copy.sound.high, _AUDIBLE)) + 0.05 * (_grade(copy) == _BEST)


def _grade(copy: _Copy) -> float:
    """The bit rate that the format vouches for."""
    codec, bit_rate = copy.member.codec or "", copy.member.bit_rate or 0
    if _LOSSLESS.match(codec):
        return _BEST
    if not codec.startswith("pcm_"):
        return bit_rate
    if not _UNCOMPRESSED.match(codec) or bit_rate < 140_000:  # 8 bits, or a telephone's 8 kHz
        return 16_000
    return _DECODED if copy.sound and _was_lossy(copy.sound) else _BEST


def _was_lossy(sound: Quality) -> bool:
    """Whether it ends at an encoder's lowpass filter, rather than at that of a lower sample rate."""
    resampled = any(0.96 < sound.high / nyquist < 1.1 for nyquist in (8000, 11025))
    return sound.shelf and sound.high < 17_000 and not resampled


def _contrast(sound: Quality) -> float | None:
    """Unknown where a codec has dropped the treble of quiet moments, which would pass for a lack of hiss."""
    starved = sound.shelf and sound.high < 14_000 and sound.holes > 0.15
    return math.log2(sound.contrast + 1) if sound.contrast and not starved else None


_DAMAGE = _Rule("not damaged", lambda copy: not copy.damaged)
_PREFERENCE = _Rule("in the preferred collection", lambda copy: copy.member.preferred)
_SPEED = (
    _Rule("at the speed that more copies have", lambda copy: copy.votes),
    _Rule("likelier to be at the original speed", lambda copy: copy.odds),
)
_HISS = _heard("less noise", _contrast, 1.2)
_CHANNELS = _heard("better channels", lambda sound: sound.channels)
_BASS = _heard("more bass", lambda sound: -math.log2(max(sound.low, 50)), 1)
_HOLES = _heard("fewer traces of lossy coding", lambda sound: -math.log(sound.holes + 0.06), 0.4)
# Only gross clipping counts: loud masters have some, and lossy coding hides it.
_CLIPPING = _heard("less clipping", lambda sound: -math.log10(sound.clipped + 0.02), 0.5)
_RULES = (
    _Rule("its file is still there", lambda copy: not copy.member.gone),
    _Rule("not in a recycle bin", lambda copy: not _BIN.search(copy.member.path or "")),
    _DAMAGE,
    _PREFERENCE,
    *_SPEED,  # from here on, the copies compared are at one speed
    _HISS,  # both would pass for treble
    _CLIPPING,
    _Rule("more treble", _bandwidth, 0.4),
    _BASS,
    _CHANNELS,
    _Rule("more treble", _bandwidth, 0.06),
    _HOLES,
    _Rule("not a lossy file saved as WAV", lambda copy: _grade(copy) != _DECODED),
    _Rule("a lossless format", lambda copy: _grade(copy) == _BEST),
    _Rule("less lossy compression", lambda copy: math.log(_grade(copy) + 1), 0.05),
    _heard("no sign of an encoder's filter", lambda sound: not _was_lossy(sound)),
    _Rule("its file can be reached", lambda copy: not copy.member.away),
    _Rule("fuller metadata", lambda copy: copy.member.filled),
    _heard("more treble", lambda sound: math.log(sound.high), 0.15),  # beyond hearing
    _Rule("as good, and compressed", lambda copy: not (copy.member.codec or "").startswith("pcm_")),
)


class Copies:
    """The copies of one recording, measured once. Its methods take any of them."""

    def __init__(self, members: Sequence[Member], speeds: Speeds) -> None:
        self._copies = {copy.member.key: copy for copy in _copies(members, speeds)}

    def ranked(self, members: Iterable[Member]) -> list[Member]:
        """Best first. Among equals, the shortest id comes first, whatever the order of arrival."""
        return [copy.member for copy in _ranked([self._copies[one.key] for one in members], _RULES)]

    def reason(self, kept: Member, others: Iterable[Member]) -> str:
        """What `kept` has over the others: for each, the first rule that tells them apart, if `kept` wins it.

        Empty where it is better than none of them and worse than some.
        """
        ours, *rest = (self._copies[one.key] for one in (kept, *others))
        telling = [
            (
                next((rule for rule in _RULES if rule.beats(ours, other) or rule.beats(other, ours)), None),
                other,
            )
            for other in rest
        ]
        if not any(rule for rule, _ in telling):
            return "no other copy is better"
        won = {rule for rule, other in telling if rule and rule.beats(ours, other)}
        return "; ".join(dict.fromkeys(rule.reason for rule in _RULES if rule in won))

    def clearly_worse(self, a: Member, b: Member) -> bool:
        """Whether a listener would not accept `a` in place of `b`. Length is not considered."""
        ours, theirs = self._copies[a.key], self._copies[b.key]
        if _DAMAGE.beats(theirs, ours):
            return True
        if _PREFERENCE.beats(ours, theirs):
            return False
        if ours.speed != theirs.speed and (ours.votes, ours.odds) <= (theirs.votes, theirs.odds):
            return True
        if not (ours.sound and theirs.sound):
            return _grade(ours) < min(96_000, 0.7 * _grade(theirs))
        if any(rule.beats(theirs, ours) for rule in (_HISS, _CLIPPING, _BASS, _CHANNELS)):
            return True
        if any(rule.beats(ours, theirs) for rule in (_HISS, _CLIPPING)):
            return False
        # Treble moves with the speed, unless the pitch was held. It must be missing on either reading.
        treble = (
            ours.sound.high * max(1, math.exp(theirs.speed - ours.speed)) / min(theirs.sound.high, 17_000)
        )
        # A narrow band hides the holes that were above it.
        return treble < 0.82 or (treble < 1.1 and _HOLES._replace(margin=0.6).beats(theirs, ours))


def _ranked(copies: list[_Copy], rules: Sequence[_Rule]) -> Iterator[_Copy]:
    """The first rule splits the copies into tiers, and the others order each tier."""
    if len(copies) < 2 or not rules:
        yield from sorted(copies, key=lambda copy: (len(copy.member.id), copy.member.id))
        return
    rule = rules[0]
    while copies:
        best = max(copies, key=lambda copy: -math.inf if (merit := rule.merit(copy)) is None else merit)
        yield from _ranked([copy for copy in copies if not rule.beats(best, copy)], rules[1:])
        copies = [copy for copy in copies if rule.beats(best, copy)]


def _copies(members: Sequence[Member], speeds: Speeds) -> list[_Copy]:
    logs = {member.key: math.log(speeds.get(member.key, 1)) for member in members}
    runs = _runs(logs)
    votes = Counter(runs.values())
    sounds = {
        member.key: Quality.from_bytes(member.quality)
        for member in members
        if member.quality and is_sound(QUALITY, member.quality)
    }
    lengths = {member.key: (member.duration or 0) * math.exp(logs[member.key]) for member in members}
    longest = max(lengths.values(), default=0)
    treble = max((math.log(sound.high) - logs[key] for key, sound in sounds.items()), default=0)
    odds = dict.fromkeys(votes, -math.inf)
    for member in members:
        run = runs[member.key]
        odds[run] = max(odds[run], _original_odds(member, sounds.get(member.key), run, votes, treble))
    copies = []
    for member in members:
        sound, run = sounds.get(member.key), runs[member.key]
        damaged = sound.lost if sound else _has_lost(member.warning or "", longest - lengths[member.key])
        copies.append(_Copy(member, sound, damaged, run, votes[run], odds[run]))
    return copies


def _runs(logs: Mapping[int, float]) -> dict[int, float]:
    """Speeds with no gap between them count as one: the slowest."""
    runs = {}
    first = previous = -math.inf
    for key in sorted(logs, key=logs.__getitem__):
        runs[key] = first = first if logs[key] - previous <= _SAME_SPEED else logs[key]
        previous = logs[key]
    return runs


def _original_odds(
    member: Member, sound: Quality | None, speed: float, speeds: Collection[float], treble: float
) -> float:
    """Rough log odds that this copy is at the original speed. `treble` is the best at the reference speed."""
    # People choose round percentages, more often faster than slower, and their editors write bare WAV files.
    percentages = [100 * math.exp(other - speed) for other in speeds if other != speed]
    odds = 1.5 * sum(abs(math.remainder(percentage, 5)) < 0.2 for percentage in percentages)
    odds += 0.3 * (speed == min(speeds)) + (min(speeds) < speed < max(speeds))
    odds += 0.7 * (member.filled > 0) + 0.7 * (not (member.codec or "").startswith("pcm_"))
    if sound:
        odds += math.log(0.15 + math.exp(-((sound.tuning / 10) ** 2) / 2))  # most music is at A = 440 Hz
        if sound.high > 0.97 * sound.nyquist and math.log(sound.high) - speed < treble - 0.04:
            odds -= 0.5  # speeding up has pushed the treble out of the band
    return odds


def _has_lost(warning: str, shortfall: float) -> bool:
    """Without the quality set, a warning may be of tags or a wrong header. A loss shows in the length."""
    return "truncated" in warning and (shortfall > 1 or bool(re.search(r"\d\d of its packets", warning)))
