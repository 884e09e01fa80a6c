"""Which track of a group to keep, and why. It is a suggestion: nothing is ever deleted."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from samesong.dedup.clustering import Edge

_LOSSLESS = ("flac", "alac", "pcm")


class Member(NamedTuple):
    """`filled` counts its metadata fields. `gone`: its file is surely no longer there."""

    key: int
    id: str
    year: int | None
    filled: int
    duration: float | None
    warning: str | None
    codec: str | None
    bit_rate: int | None
    gone: bool = False


Links = Mapping[int, Sequence[Edge]]  # each member's links within the group, as seen from it
Rule = tuple[str, Callable[[Member], float]]  # the higher, the better

_PRESENT: Rule = ("its file is still there", lambda member: not member.gone)


def best_copy(members: Sequence[Member], links: Links) -> tuple[Member, str]:
    def lacking(member: Member) -> float:
        """The most that another copy has beyond this one. What failed to match on both sides cancels out."""
        shares = (
            (edge.evidence.query_share or 0, edge.evidence.match_share or 0) for edge in links[member.key]
        )
        return max([0, *(ours - theirs for ours, theirs in shares)])

    def agreeing(member: Member) -> float:
        return sum(abs((edge.evidence.tempo_ratio or 1) - 1) < 0.01 for edge in links[member.key])

    _, least = min((member.gone, lacking(member)) for member in members)
    return _choose(
        members,
        ("not damaged", lambda member: member.warning is None),
        ("the most complete", lambda member: lacking(member) <= least + 0.08),
        ("at the speed that most copies have", agreeing),
        ("lossless", lambda member: (member.codec or "").startswith(_LOSSLESS)),
        ("the highest bit rate", lambda member: round((member.bit_rate or 0) / 8000)),
        ("the fullest metadata", lambda member: member.filled),
    )


def best_version(
    members: Sequence[Member], recording: Mapping[int, Sequence[Member]], links: Links
) -> tuple[Member, str]:
    """Among the best copy of each recording. `recording` gives all the copies for each of those."""

    def year(member: Member) -> int | None:
        return min((copy.year for copy in recording[member.key] if copy.year), default=None)

    def likeness(member: Member) -> float:
        """Summed over the other recordings, by the best link to each."""
        best: dict[int, float] = {}
        for edge in (edge for copy in recording[member.key] for edge in links[copy.key]):
            best[owner[edge.second]] = max(best.get(owner[edge.second], 0), edge.evidence.audio or edge.score)
        return sum(value for other, value in best.items() if other != member.key)

    owner = {copy.key: key for key, copies in recording.items() for copy in copies}
    dated = sum(year(member) is not None for member in members) > 1  # one year alone is not the earliest
    return _choose(
        members,
        ("the earliest", lambda member: -(year(member) or 10_000) if dated else 0),
        ("the most like the other versions", likeness),
        ("the most copied", lambda member: len(recording[member.key])),
    )


def _choose(members: Sequence[Member], *rules: Rule) -> tuple[Member, str]:
    """Each rule in turn keeps the best of those left. The reason names the rules that ruled any out."""
    reasons = []
    for reason, merit in (_PRESENT, *rules):
        merits = [merit(member) for member in members]
        if min(merits) < (best := max(merits)):
            members = [member for member, own in zip(members, merits, strict=True) if own == best]
            reasons.append(reason)
    return min(members), "; ".join(reasons + ["added first"] * (len(members) > 1))
