"""Finds linked tracks by the starts of words in their titles, artists, albums, codes and file names."""

import re
from collections.abc import Collection

import sqlalchemy as sa

from samesong.catalog.database import pages, reading, writing
from samesong.catalog.schema import names, tracks
from samesong.catalog.store import Store
from samesong.catalog.upsert import upsert
from samesong.text.folding import IDEOGRAPH, UNSPACED_LETTERS, fold, words
from samesong.types import Track

_LONGEST = 40  # characters of a word
_MOST_WORDS = 8  # of a search
_COMMON = 5000  # tracks; it is not worth counting further to pick the rarest word
# No word of a name has these marks.
_EVERY, _WHOLE_TITLE, _SEQUENCE = "*", "=", "#"


def search_words(track: Track) -> set[str]:
    """The folders of a path do not count, since they would match every track."""
    id = re.split(r"[\\/]", track.id)[-1] if track.id == track.path else track.id
    found = set(words(fold(" ".join(filter(None, (track.title, track.artist, track.album, id))))))
    found |= {"".join(words(fold(str(code)))) for code in (track.isrc, track.work_id, track.year) if code}
    unspaced = [word for word in found if IDEOGRAPH.search(word) or UNSPACED_LETTERS.search(word)]
    found |= {word[at:] for word in unspaced for at in range(min(len(word), _LONGEST))}
    return {word[:_LONGEST] for word in found if word}


def index_names(store: Store, keys: Collection[int]) -> None:
    """Of those tracks that have changed since they were last indexed."""
    marker = _SEQUENCE + sa.cast(tracks.c.sequence, sa.Text)
    stale = sa.select(tracks.c.key).where(
        ~sa.exists().where(names.c.key == tracks.c.key, names.c.word == marker)
    )
    for page in pages(sorted(keys)):
        with reading(store.engine) as connection:
            changed = connection.scalars(stale.where(tracks.c.key.in_(page), ~tracks.c.removed)).all()
        if not changed:
            continue
        with writing(store.engine) as connection:
            # Locked, so that no words of a track are stored after its removal.
            connection.execute(
                sa.select(tracks.c.key)
                .where(tracks.c.key.in_(changed))
                .order_by(tracks.c.key)
                .with_for_update(read=True)
            )
            rows = [
                {"word": word, "key": one.key}
                for one in store.by_key(changed)
                for word in (
                    *search_words(one.track),
                    _EVERY,
                    _whole(one.track.title),
                    f"{_SEQUENCE}{one.sequence}",
                )
            ]
            connection.execute(names.delete().where(names.c.key.in_(changed)))
            upsert(connection, names, rows)


def find_names(store: Store, text: str, start: int, count: int) -> list[int]:
    """Some keys of the tracks that have every word, with exact titles first. No words find all tracks."""
    asked = [word[:_LONGEST] for word in dict.fromkeys(words(fold(text[:1000])))][:_MOST_WORDS]
    own, other = names.alias("own"), names.alias("other")
    found = sa.select(own.c.key).limit(start + count)
    if store.scope:
        found = found.where(sa.exists().where(tracks.c.key == own.c.key, store.visible()))
    with reading(store.engine) as connection:
        if not asked:
            every = found.where(own.c.word == _EVERY).order_by(own.c.key)
            return [] if text.strip() else list(connection.scalars(every.offset(start).limit(count)))

        def frequency(word: str) -> int:
            having = sa.select(own.c.key).where(_starts(own, word)).limit(_COMMON).subquery()
            return connection.scalars(sa.select(sa.func.count()).select_from(having)).one()

        rarest, *rest = sorted(asked, key=lambda word: (frequency(word), -len(word))) if asked[1:] else asked
        every_word = (sa.exists().where(other.c.key == own.c.key, _starts(other, word)) for word in rest)
        matching = found.where(_starts(own, rarest), *every_word).order_by(own.c.word, own.c.key)
        code = found.where(own.c.word == "".join(asked))  # such as an ISRC with its hyphens
        queries = (found.where(own.c.word == _whole(text)), matching, *[code] * (len(asked) > 1))
        keys = [key for query in queries for key in connection.scalars(query)]
    return list(dict.fromkeys(keys))[start : start + count]


def _whole(title: str | None) -> str:
    return _WHOLE_TITLE + " ".join(words(fold(title or "")))[: 2 * _LONGEST]


def _starts(table: sa.FromClause, word: str) -> sa.ColumnElement[bool]:
    return (table.c.word >= word) & (table.c.word <= word + "\U0010ffff")  # BETWEEN takes no COLLATE
