"""Transcripts that are made along the way. Storing one leaves its tracks' links standing."""

import sqlalchemy as sa

from samesong.catalog.changes import descriptor_rows
from samesong.catalog.database import PAGE, reading, writing
from samesong.catalog.history import advance
from samesong.catalog.schema import counters, descriptors, tracks
from samesong.catalog.staleness import carry_links, outdate_groups
from samesong.catalog.store import Store, current_set
from samesong.catalog.upsert import upsert
from samesong.features.descriptors import TRANSCRIPT, DescriptorSet
from samesong.features.transcript import is_partial


def keep_transcript(store: Store, content: str, transcript: DescriptorSet) -> None:
    """Its tracks are then unchecked, and their links await rescoring."""
    with writing(store.engine) as connection:
        sequence = connection.scalars(sa.select(counters.c.sequence).with_for_update()).one()
        owners = connection.execute(sa.select(*tracks.c["key", "sequence"]).filter_by(content=content)).all()
        held = connection.scalar(
            sa.select(descriptors.c.data).filter_by(
                content=content, name=TRANSCRIPT, version=transcript.version
            )
        )
        if not owners or (held and (is_partial(transcript.data) or not is_partial(held))):
            return  # another process has been here
        upsert(connection, descriptors, descriptor_rows(content, [transcript]))
        moved = [(one.key, one.sequence, sequence := sequence + 1) for one in owners]
        for key, _, new in moved:
            connection.execute(tracks.update().filter_by(key=key).values(sequence=new))
        carry_links(connection, moved, version=0)
        advance(connection, sequence)
        outdate_groups(connection, [owner.key for owner in owners])


def partly_transcribed(store: Store) -> list[str]:
    """The ids of the tracks of which only stretches were transcribed."""
    held = sa.select(tracks.c.id, descriptors.c.data).join(descriptors, current_set(descriptors, TRANSCRIPT))
    with reading(store.engine) as connection:
        return [
            id for id, data in connection.execute(held.execution_options(yield_per=PAGE)) if is_partial(data)
        ]
