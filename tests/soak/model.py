"""A steady mix of changes, reviews and queries, and a model of what the services have acknowledged."""

import threading
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from random import Random

from samesong import CatalogError, InputError, Track
from samesong.remote import Client

_CALL_SECONDS = 8
_LIVE = 120  # tracks, about which adds and removals balance


class Traffic:
    """`doors` has the addresses of the front doors, which are tried in turn as by a load balancer.

    A change is sent until it is acknowledged. No id is added again once it is removed.
    """

    def __init__(self, seed: int, clips: list[str], doors: list[str]):
        self.doors, self._clips, self._seed = doors, clips, seed
        self.tracks: dict[str, Track] = {}  # as last acknowledged
        self.removed: set[str] = set()
        self.reviews: list[tuple[str, str, str, str]] = []
        self.counts, self.wrong = Counter(), []
        self.reviewing, self.stopping = threading.Event(), threading.Event()
        self._changing: dict[str, int] = {}  # odd while a change to the track is being sent
        self._seen: dict[str, int] = {}  # the change that a track was last seen to have had applied
        self._gone: set[str] = set()  # those that were seen to be removed

    def call(self, action):
        for door in self.doors[::-1]:
            with (
                suppress(CatalogError),
                closing(Client(door, timeout=_CALL_SECONDS, allow_partial=True)) as client,
            ):
                return action(client)
        raise CatalogError("no front door answers")

    def insist(self, action):
        tries = 0
        while True:
            with suppress(CatalogError):
                return self.call(action)
            assert (tries := tries + 1) < 1500, "the services do not come back"
            time.sleep(0.2)

    def write(self):
        random = Random(self._seed)
        for number in count():
            if self.stopping.wait(0.3):
                return
            draw, live = random.random(), sorted(self.tracks)
            title = " ".join(random.randbytes(4).hex() for _ in range(3))
            if draw < 0.4 or len(live) < 4:
                audio = random.choice([*self._clips, *[None] * len(self._clips)])
                self._change("adds", f"track-{number}", Track(f"track-{number}", audio, title))
            elif draw < 0.65:
                old = self.tracks[random.choice(live)]
                audio = random.choice(self._clips) if old.path and draw < 0.5 else old.path
                self._change("updates", old.id, replace(old, title=title, path=audio))
            elif draw < 0.65 + 0.35 * min(0.7, len(live) / _LIVE):
                self._change("removals", random.choice(live), None)
            elif self.reviewing.is_set():
                self._review(*sorted(random.sample(live, 2)), random.choice(["cover", "reject"]))

    def _change(self, kind: str, id: str, track: Track | None):
        def send(client):
            if not track:
                client.remove(id, wait=False)
                return
            [result] = client.add(track, wait=False)
            assert result.outcome == "queued", result

        self._changing[id] = self._changing.get(id, 0) + 1
        self.insist(send)
        if track:
            self.tracks[id] = track
        else:
            del self.tracks[id]
            self.removed.add(id)
        self._changing[id] += 1
        self.counts[kind] += 1

    def _review(self, a: str, b: str, decision: str):
        at = datetime.now(UTC).isoformat(timespec="microseconds")
        if self._seen.keys() >= {a, b}:
            self.reviews.append((a, b, decision, at))
            self.insist(lambda client: client.review(a, b, decision, reviewer="Ann", at=at))
            self.counts["reviews"] += 1

    def read(self):
        random = Random(-self._seed)
        while not self.stopping.wait(0.2):
            try:
                recent = list(self._changing)[-3:] + sorted(self.removed.copy() - self._gone)[:2]
                for id in recent + random.sample(sorted(self._changing), min(1, len(self._changing))):
                    self.call(lambda client, id=id: self._look_up(client, id))
                if self._seen:
                    self.call(lambda client: self._query(client, random.choice(sorted(self._seen))))
            except CatalogError:
                self.counts["refused queries"] += 1

    def _look_up(self, client: Client, id: str):
        change, track = self._changing[id], self.tracks.get(id)
        try:
            info = client.info(id)
        except InputError:
            info = None
        is_there = bool(info and info.track.title)
        if id in self._gone and is_there:
            self.wrong.append(f"{id} is back")
        elif info and info.state == "removed":
            self._gone.add(id)
            self._seen.pop(id, None)
        elif self._changing[id] == change and not change % 2 and track:
            if info and info.state == "indexed" and info.track.title == track.title:
                self._seen[id] = change
            elif self._seen.get(id) == change and not (is_there and info.track.title == track.title):
                self.wrong.append(f"{id} has lost its last change")

    def _query(self, client: Client, id: str):
        """A whole answer has the track of that title, and for audio every known copy."""
        if not (track := self.tracks.get(id)):
            return
        seen, gone, tracks = self._seen.copy(), self._gone.copy(), self.tracks.copy()
        with suppress(InputError):  # it has been removed meanwhile
            result = client.query(id=id, top=500) if track.path else client.query(title=track.title)
            found = {match.id for match in result.matches}
            copies = (
                {one.id for one in tracks.values() if one.path == track.path} - {id} if track.path else {id}
            )
            settled = {one for one in (*copies, id) if seen.get(one) == self._changing[one]}
            rejected = {one for review in self.reviews if id in review[:2] for one in review[:2]} - {id}
            lacking = (copies & settled) - found - rejected
            if id in settled and lacking and not result.partial:
                self.wrong.append(f"the answer for {id} looks whole, but lacks {lacking}")
            if found & gone:
                self.wrong.append(f"the answer for {id} has the removed {found & gone}")
            self.counts["partial answers" if result.partial else "whole answers"] += 1
