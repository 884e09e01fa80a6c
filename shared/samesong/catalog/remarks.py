"""What comes with a decision, checked in one place for every interface."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from samesong.errors import InputError

MAX_REVIEWER, MAX_NOTE = 100, 2000  # characters
_EPOCH = datetime.fromtimestamp(0, UTC)


class Remark(NamedTuple):
    """`at` is in microseconds since the epoch, for a decision that was made earlier."""

    reviewer: str | None = None
    note: str | None = None
    overrule: bool = False
    at: int | None = None

    @classmethod
    def of(
        cls, reviewer: str | None, note: str | None = None, overrule: bool = False, at: str | None = None
    ) -> "Remark":
        reviewer, note = " ".join((reviewer or "").split()), (note or "").strip()
        if len(reviewer) > MAX_REVIEWER or not reviewer.isprintable():
            raise InputError(f"a reviewer's name is at most {MAX_REVIEWER} printable characters")
        if len(note) > MAX_NOTE or "\0" in note or note.encode(errors="replace").decode() != note:
            raise InputError(f"a note is text of at most {MAX_NOTE:,} characters")
        return cls(reviewer or None, note or None, overrule, _microseconds(at) if at else None)


def _microseconds(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a time in ISO 8601") from None
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    if since > datetime.now(UTC) - _EPOCH + timedelta(days=1):
        raise InputError(f"the time {text[:40]!r} is more than a day ahead")
    return max(since // timedelta(microseconds=1), 1)
