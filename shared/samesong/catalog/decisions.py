"""Reviewers' decisions on pairs of tracks. Each is kept by id, with the audio that it was about.

A pair's decision follows from its history. Each reviewer has one opinion, their latest. The earliest opinion
stands, so one that disagrees marks the pair as disputed, until somebody gives way or overrules the rest.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from samesong.catalog.changes import drop_unused, new_revision
from samesong.catalog.database import pages, reading, writing
from samesong.catalog.remarks import Remark
from samesong.catalog.schema import decisions, reviews, tasks, tracks
from samesong.catalog.staleness import mark_ungrouped
from samesong.catalog.store import Store
from samesong.errors import InputError, TrackNotFoundError
from samesong.types import Decision, Review


class Side(NamedTuple):
    """A track of a decided pair, with the content that it had then and has now."""

    key: int
    id: str
    decided: str | None
    content: str | None


class StoredDecision(NamedTuple):
    first: Side
    second: Side
    decision: Decision
    disputed: bool


class ReviewRow(NamedTuple):
    """A row of `reviews`, less its number."""

    first: str
    second: str
    decision: Decision | None
    reviewer: str | None
    at: int
    note: str | None
    overrules: bool
    undone: int | None
    first_content: str | None
    second_content: str | None


_SIDES = ("first", "second")
_ROWS = sa.select(*reviews.c[ReviewRow._fields])
_A, _B = tracks.alias("a"), tracks.alias("b")
_LIVE = (
    sa.select(
        *(_A.c.key, _A.c.id, decisions.c.first_content, _A.c.content),
        *(_B.c.key, _B.c.id, decisions.c.second_content, _B.c.content),
        *decisions.c["decision", "disputed"],
    )
    .select_from(decisions)
    .join(_A, (_A.c.id == decisions.c.first) & ~_A.c.removed)
    .join(_B, (_B.c.id == decisions.c.second) & ~_B.c.removed)
)


@lru_cache(100)
def _select(scope: tuple[str, ...], *, touching: bool) -> sa.Executable:
    live = _LIVE.where(*(side.c.collection.in_(scope) for side in (_A, _B) if scope))
    keys = sa.bindparam("keys", type_=sa.BigInteger, expanding=True)
    return sa.union(*(live.where(side.c.key.in_(keys)) for side in (_A, _B))) if touching else live


def decide(store: Store, a: str, b: str, decision: Decision | None, how: Remark) -> ReviewRow:
    """Add to the pair's history. None withdraws an opinion. Saying the same again adds nothing."""
    if a == b:
        raise InputError("a decision needs two different tracks")
    first, second = sorted((store.record(id) for id in (a, b)), key=lambda one: one.track.id)
    ids, overrules = (first.track.id, second.track.id), how.overrule or not how.reviewer
    with _changing(store, *ids) as (connection, earlier):
        at = how.at or new_revision(max((one.at for one in earlier), default=0))
        new = ReviewRow(
            *ids, decision, how.reviewer, at, how.note, overrules, None, first.content, second.content
        )
        if how.at:
            same = [one for one in earlier if (one.at, one.decision) == (at, decision)]
        else:
            same = [
                one for one in [one for one in earlier if not one.undone][-1:] if one._replace(at=at) == new
            ]
        if not same:
            connection.execute(reviews.insert(), new._asdict())
    return same[0] if same else new


def undo(store: Store, number: int) -> ReviewRow:
    """The pair is then as if that review had never been made, but its history shows it."""
    with reading(store.engine) as connection:
        found = connection.execute(_ROWS.filter_by(number=number * (0 < number < 2**62))).first()
    if not found or len(store.by_id(found[:2])) < 2:
        raise TrackNotFoundError(f"no review of two tracks of the catalog has the number {number}")
    review = ReviewRow(*found)._replace(undone=found.undone or new_revision())
    with _changing(store, *found[:2]) as (connection, _):
        connection.execute(
            reviews.update().filter_by(number=number, undone=None).values(undone=review.undone)
        )
    return review


def restore_review(store: Store, review: ReviewRow) -> bool:
    """Store a review, or its undoing, that a backup lacked. Its tracks may be yet to come back too.

    Says whether anything was missing.
    """
    same = {name: getattr(review, name) for name in ("first", "second", "at", "decision")}
    with reading(store.engine) as connection:
        held = connection.execute(_ROWS.filter_by(**same)).first()
    if held and (held.undone or not review.undone):
        return False
    with _changing(store, *review[:2], live=False) as (connection, _):
        if not connection.execute(reviews.update().filter_by(**same).values(undone=review.undone)).rowcount:
            connection.execute(reviews.insert(), review._asdict())
    return True


def read_history(
    store: Store, ids: Collection[str] | None, before: int | None, count: int | None
) -> list[Review]:
    """Newest first: all of it, or that of the pairs whose lesser or greater id is among `ids`."""
    query = sa.select(*reviews.c[tuple(reviews.c.keys()[:-2])]).order_by(reviews.c.number.desc()).limit(count)
    query = query if ids is None else query.where(reviews.c.first.in_(ids) | reviews.c.second.in_(ids))
    query = query if before is None else query.where(reviews.c.number < before)
    for side in (reviews.c.first, reviews.c.second) if store.scope else ():
        query = query.where(sa.exists().where(tracks.c.id == side, store.visible()))
    with reading(store.engine) as connection:
        return [
            Review(number, a, b, decision, reviewer, _time(at), note, overrules, _time(undone))
            for number, a, b, decision, reviewer, at, note, overrules, undone in connection.execute(query)
        ]


def carry_decisions(connection: sa.Connection, new_ids: Mapping[str, str]) -> None:
    """Let decisions follow tracks that change their ids. Those about a track that is replaced end with it."""
    replaced = list(set(new_ids.values()) - new_ids.keys())
    for table in (reviews, decisions):
        ended = [row for page in pages(replaced) for row in _take(connection, table, page)]
        carried = []
        for old in [row._asdict() for page in pages(list(new_ids)) for row in _take(connection, table, page)]:
            sides = sorted((new_ids.get(old[side], old[side]), old[f"{side}_content"]) for side in _SIDES)
            carried.append(
                old
                | {
                    f"{side}{part}": value
                    for side, own in zip(_SIDES, sides, strict=True)
                    for part, value in zip(("", "_content"), own, strict=True)
                }
            )
        if carried:
            connection.execute(table.insert(), carried)
    _release(connection, ended)


def stored_decisions(store: Store, keys: Collection[int] | None = None) -> list[StoredDecision]:
    """The decisions between live tracks: all of them, or those that touch `keys`."""
    with reading(store.engine) as connection:
        rows = {
            tuple(row)
            for page in ([()] if keys is None else pages(list(keys)))
            for row in connection.execute(_select(store.scope, touching=keys is not None), {"keys": page})
        }
    found = (StoredDecision(Side(*row[:4]), Side(*row[4:8]), *row[8:]) for row in rows)
    return sorted(found, key=lambda one: (one.first.id, one.second.id))


@contextmanager
def _changing(
    store: Store, first: str, second: str, *, live: bool = True
) -> Iterator[tuple[sa.Connection, list[ReviewRow]]]:
    """Gives the pair's history so far. Once that has been changed, its decision follows."""
    pair = {"first": first, "second": second}
    history = _ROWS.filter_by(**pair).order_by(reviews.c.at, reviews.c.number)
    with writing(store.engine) as connection:
        # One reviewer of a pair at a time, and none after the erasure of a track.
        both = sa.select(tracks.c.key).where(tracks.c.id.in_((first, second))).order_by(tracks.c.key)
        keys = connection.scalars((both.where(~tracks.c.removed) if live else both).with_for_update()).all()
        if live and len(keys) < 2:
            raise TrackNotFoundError("one of the tracks has just been removed")
        yield connection, list(map(ReviewRow._make, connection.execute(history)))
        standing = _standing(connection.execute(history).all())
        earlier = connection.execute(decisions.delete().filter_by(**pair).returning(decisions)).all()
        if standing:
            connection.execute(decisions.insert(), pair | standing)
        _release(connection, earlier)
        priority = sa.func.abs(tasks.c.priority) * (-1 if standing else 1)
        finding = tasks.update().where(tasks.c.first.in_(keys[:1]), tasks.c.second.in_(keys[1:]))
        connection.execute(finding.where(tasks.c.need + "" == "audit").values(priority=priority))
        mark_ungrouped(connection, keys)


def _standing(history: Sequence[Any]) -> dict[str, Any] | None:
    opinions: dict[str | None, Any] = {}
    for one in (one for one in history if not one.undone):
        opinions = {} if one.overrules else opinions
        if one.reviewer in opinions and opinions[one.reviewer].decision != one.decision:
            del opinions[one.reviewer]
        opinions |= {one.reviewer: one} if one.decision else {}
    if not opinions:
        return None
    said = list(opinions.values())
    # `confirm` leaves open whether it is one recording, so it agrees with either answer.
    closer = [one for one in said if one.decision in ("duplicate", "cover")]
    first = closer[0] if closer and said[0].decision == "confirm" else said[0]
    words = {one.decision for one in said} - ({"confirm"} if closer else set())
    return {name: getattr(first, name) for name in ("decision", "first_content", "second_content")} | {
        "disputed": len(words) > 1
    }


def _time(microseconds: int | None) -> str | None:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds or 0)
    return moment.isoformat(timespec="microseconds") if microseconds else None


def _take(connection: sa.Connection, table: sa.Table, ids: Sequence[str]) -> Sequence[Any]:
    return connection.execute(
        table.delete().where(table.c.first.in_(ids) | table.c.second.in_(ids)).returning(table)
    ).all()


def _release(connection: sa.Connection, rows: Sequence[Any]) -> None:
    for page in pages([content for row in rows for content in (row.first_content, row.second_content)]):
        drop_unused(connection, page)
