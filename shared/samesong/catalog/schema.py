"""The catalog's tables. The scripts in `migrations` create them."""

import sqlalchemy as sa

metadata = sa.MetaData()

# SQLite numbers rows by itself only for a plain INTEGER key, which is 64 bits wide there.
Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# One row. Every writer locks it until commit, so sequence numbers become visible in order.
counters = sa.Table(
    "counters",
    metadata,
    sa.Column("identity", sa.Text, primary_key=True),  # tells this catalog's snapshots from another's
    sa.Column("sequence", sa.BigInteger, nullable=False),
    sa.Column("tracks", sa.BigInteger, nullable=False),
    sa.Column("with_audio", sa.BigInteger, nullable=False),
    sa.Column("source", sa.Text),  # the export that it was imported from, if any
    sa.Column("awaited", sa.BigInteger),  # the next block of that, until the import is finished
)

# A random mark for each recent state of the catalog: see `history.py`.
history = sa.Table(
    "history",
    metadata,
    sa.Column("sequence", Key, primary_key=True, autoincrement=False),
    sa.Column("mark", sa.BigInteger, nullable=False),
)

# The size of each collection.
collections = sa.Table(
    "collections",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("tracks", sa.BigInteger, nullable=False),
    sa.Column("with_audio", sa.BigInteger, nullable=False),
)

# One row for each distinct file content, shared by the tracks that have it.
contents = sa.Table(
    "contents",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("duration", sa.Double, nullable=False),
    sa.Column("warning", sa.Text),
    sa.Column("codec", sa.Text),
    sa.Column("bit_rate", sa.Integer),
)

descriptors = sa.Table(
    "descriptors",
    metadata,
    sa.Column("content", sa.Text, sa.ForeignKey("contents.hash", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("frame_rate", sa.Double, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# A removed track stays as a tombstone: its id, key, revision and collection, and nothing else. If it was
# erased, `erasure` is a random mark while the services may have traces of it, and then 0.
tracks = sa.Table(
    "tracks",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("sequence", sa.BigInteger, nullable=False, unique=True),
    sa.Column("removed", sa.Boolean, nullable=False),
    sa.Column("content", sa.Text, sa.ForeignKey("contents.hash"), index=True),
    sa.Column("stamp", sa.Text),
    sa.Column("path", sa.Text),
    sa.Column("title", sa.Text),
    sa.Column("artist", sa.Text),
    sa.Column("composer", sa.Text),
    sa.Column("isrc", sa.Text),
    sa.Column("year", sa.Integer),
    sa.Column("lyrics", sa.Text),
    *(sa.Column(name, sa.Text) for name in ("album", "work_id", "collection")),
    sa.Column("fields", sa.JSON(none_as_null=True)),
    sa.Column("erasure", sa.BigInteger),
    # Both hold only the rows that have a value.
    sa.Index("ix_tracks_collection", "collection", "sequence"),
    sa.Index("ix_tracks_erasure", "erasure"),
)

# The codes and own fields of live tracks, to look them up by: see `selection.py`.
facets = sa.Table(
    "facets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("hash", sa.BigInteger, primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True, index=True),
)

# Uploads to delete, once the track has a later revision than this: see `uploads.py`.
discards = sa.Table(
    "discards",
    metadata,
    sa.Column("path", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
)

# `first` and `second` are track keys, and the evidence describes the second relative to the first.
# `version` is that of the scoring. `cover_until` is the size of catalog from which the pair is no `cover`.
links = sa.Table(
    "links",
    metadata,
    sa.Column("first", sa.BigInteger, primary_key=True),
    sa.Column("second", sa.BigInteger, primary_key=True, index=True),
    sa.Column("first_sequence", sa.BigInteger, nullable=False),
    sa.Column("second_sequence", sa.BigInteger, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("cover_until", sa.BigInteger, index=True),
    *(sa.Column(name, sa.Double) for name in ("audio", "title", "lyrics", "heard", "composer")),
    sa.Column("relation", sa.Text),
    *(sa.Column(name, sa.Double) for name in ("query_share", "match_share", "query_own", "match_own")),
    sa.Column("semitones", sa.Integer),
    sa.Column("tempo_ratio", sa.Double),
    sa.Column("segments", sa.JSON, nullable=False),
)

# The state of each track whose links have been looked for, by which signals (a bit each) and which scoring.
# `pairs` names the pairs of collections that the search was limited to, or is empty. `seen` is the catalog's
# sequence number at the time.
checks = sa.Table(
    "checks",
    metadata,
    sa.Column("key", Key, primary_key=True, autoincrement=False),
    sa.Column("sequence", sa.BigInteger, nullable=False),
    sa.Column("signals", sa.Integer, nullable=False),
    sa.Column("pairs", sa.Text, nullable=False),
    sa.Column("seen", sa.BigInteger, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
)

# `first` is the lesser id. The contents are the audio that was decided on, which is kept for comparison.
# PostgreSQL's index cannot hold two long ids, so there the key is a unique index with a hash of the second.
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("first", sa.Text, primary_key=True),
    sa.Column("second", sa.Text, primary_key=True, index=True),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("first_content", sa.Text, index=True),
    sa.Column("second_content", sa.Text, index=True),
    sa.Column("disputed", sa.Boolean, nullable=False),
)

# All that reviewers have said. The decisions follow from it. Times are microseconds since the epoch.
reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("number", Key, primary_key=True),
    sa.Column("first", sa.Text, nullable=False, index=True),
    sa.Column("second", sa.Text, nullable=False, index=True),
    *(sa.Column(name, sa.Text) for name in ("decision", "reviewer")),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("note", sa.Text),
    sa.Column("overrules", sa.Boolean, nullable=False),
    sa.Column("undone", sa.BigInteger),
    *(sa.Column(name, sa.Text) for name in ("first_content", "second_content")),
)

# The pair of keys that each reviewer has on screen, until a time.
claims = sa.Table(
    "claims",
    metadata,
    sa.Column("reviewer", sa.Text, primary_key=True),
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("first", "second", "until")),
)

# The pairs that need a person, stored with the groups. Each has a row under "", and one under the collection
# of each of its copies. `first` is the lesser key. A decided finding of an audit has a negative priority.
tasks = sa.Table(
    "tasks",
    metadata,
    sa.Column("first", sa.BigInteger, primary_key=True),
    sa.Column("second", sa.BigInteger, primary_key=True, index=True),
    sa.Column("need", sa.Text, primary_key=True),
    sa.Column("collection", sa.Text, primary_key=True),
    sa.Column("priority", sa.Double, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Index("ix_tasks_priority", "collection", "priority", "first", "second"),
    sa.Index("ix_tasks_need", "need", "collection", "priority", "first", "second"),
)

# The words by which a track that has links is searched for: see `names.py`.
names = sa.Table(
    "names",
    metadata,
    sa.Column("word", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Index("ix_names_key", "key", "word"),
)

# The groups. The track at position 0 leads its group, and has the reason why. In a recording group,
# `stand_in` is the key of the best copy that holds all of the track's audio.
memberships = sa.Table(
    "memberships",
    metadata,
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("group_id", sa.Text, nullable=False, index=True),
    sa.Column("sequence", sa.BigInteger, nullable=False),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("stand_in", sa.BigInteger, index=True),
)

# One row: how often groups have been stored, and the catalog size that their links were judged at.
group_state = sa.Table(
    "group_state",
    metadata,
    sa.Column("generation", sa.BigInteger, nullable=False),
    sa.Column("tracks", sa.BigInteger, nullable=False),
    sa.Column("with_audio", sa.BigInteger, nullable=False),
)

# The tracks whose stored groups may be out of date. Each new cause changes the mark.
ungrouped = sa.Table(
    "ungrouped",
    metadata,
    sa.Column("key", Key, primary_key=True, autoincrement=False),
    sa.Column("mark", sa.BigInteger, nullable=False),
)

# The tracks whose matches may differ from those last published: see `outbox.py`.
outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("key", Key, primary_key=True, autoincrement=False),
    sa.Column("mark", sa.BigInteger, nullable=False),
    sa.Column("until", sa.BigInteger, nullable=False),  # the end of a publisher's claim on it
)

# One row: the catalog size that matches are published at, and the key after which they are still to be
# published again: those of every track, or only of the linked ones.
outbox_state = sa.Table(
    "outbox_state",
    metadata,
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("tracks", "with_audio")),
    sa.Column("after", sa.BigInteger),
    sa.Column("everything", sa.Boolean, nullable=False),
)

# For each partition of the services' queue of changes, the offset below which all of it has been applied.
offsets = sa.Table(
    "offsets",
    metadata,
    sa.Column("partition", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("applied", sa.BigInteger, nullable=False),
)

# The work units of the services' dedup that are still to be done, for each kind of check.
units = sa.Table(
    "units",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("first", sa.BigInteger, primary_key=True),
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("unchecked", "mark")),
)
