"""The calls that an embedded catalog and a server's client share. Their arguments are checked once, here."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Protocol, Self

from samesong._util.arguments import flatten
from samesong._util.inputs import FilePath, is_precomputed
from samesong.catalog.selection import Between, Names, Pairs, Selection, Where, parse_collection
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import CatalogError, InputError, is_denied
from samesong.ingest.options import AddOptions, parse_model
from samesong.matching.methods import parse_verifier
from samesong.matching.options import (
    DEFAULT_TOP,
    Grouping,
    Page,
    QueryOptions,
    QueueView,
    parse_decision,
    parse_signals,
)
from samesong.types import (
    SIGNALS,
    AddResult,
    CatalogInfo,
    Decision,
    Discrepancy,
    Group,
    Item,
    Match,
    Notice,
    Pair,
    QueryResult,
    Queue,
    Review,
    Signal,
    Text,
    Timeline,
    Track,
    TrackInfo,
)

if TYPE_CHECKING:  # a client's queries by id have no need of NumPy
    from samesong.catalog.store import Store
    from samesong.ingest.job import Recipe
    from samesong.ingest.tables import Layout
    from samesong.matching.subject import Subject

Progress = Callable[[AddResult, int], None]
Step = Callable[[int, int], None] | None

AUDIO_BYTES = 1 << 20  # that one call reads, at most
_RUNS = 3  # of one `dedup`, at most
_log = logging.getLogger(__name__)


def parse_options(
    use: str | Iterable[str],
    method: str | None,
    chroma: str | None,
    as_size: int | None,
    top: int = DEFAULT_TOP,
    min_score: float | None = None,
    within: Names = None,
    where: Where = None,
) -> QueryOptions:
    verifier, selection = parse_verifier(method, chroma), Selection.of(within, where)
    return QueryOptions(parse_signals(use), top, min_score, verifier, as_size, selection)


def _doubts_model(transcribe_doubts: bool | str, use: Collection[Signal]) -> str | None:
    if transcribe_doubts and not {"audio", "lyrics"} <= set(use):
        raise InputError("doubts are transcribed only where the signals include the audio and the lyrics")
    return parse_model(transcribe_doubts)


def check_range(start: int, length: int) -> None:
    if not (0 <= start < 2**62 and 0 <= length <= AUDIO_BYTES):
        raise InputError(f"audio is read from byte 0 on, and at most {AUDIO_BYTES:,} bytes at a time")


def collect(results: Iterable[AddResult], total: int, progress: Progress | None) -> list[AddResult]:
    collected = []
    for result in results:
        collected.append(result)
        if progress:
            progress(result, total)
    return collected


class CatalogLike(Protocol):
    """What a `Catalog` and a `remote.Client` both do, with the same answers.

    Either is a context manager, threads may share it, and `len` gives its number of tracks. Any call raises
    `CatalogError` if the database or the server fails. `use` is always some of "audio", "title" and "lyrics",
    as a list or with commas between them, and any other word raises `InputError`.

    Attributes:
        identity: Tells this catalog from others: a random name, or a server's address.
        store: The database, where this process has it open. It is no part of the stable interface.

    Examples:
        >>> def versions(catalog: samesong.CatalogLike, id: str) -> list[str]:
        ...     return [match.id for match in catalog.query(id=id).matches]
        >>> versions(catalog, "original")
        ['cover']
    """

    identity: str
    store: "Store | None"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def close(self) -> None:
        """Let go of the connections, as the end of a `with` block does.

        Examples:
            >>> catalog.close()
        """

    def add(
        self,
        *sources: FilePath | Track | Iterable[FilePath | Track],
        collection: str | None = None,
        patch: bool = False,
        restore: bool = False,
        transcribe: bool | str = False,
        features: str | Iterable[str] = (),
        settings: FeatureSettings | None = None,
        jobs: int | None = None,
        layout: "Layout | None" = None,
        progress: Progress | None = None,
        upload: bool = True,
        wait: bool = True,
    ) -> list[AddResult]:
        """Add tracks, or replace those that have the same ids. Run it again to resume.

        A track keeps its audio and its collection unless new ones are given.

        Args:
            *sources: Audio or chroma files, folders, manifests, DDEX messages and tracks, or lists of them.
            collection: Put them all in this one.
            patch: Change only the fields that are given.
            restore: Also add the tracks that were erased.
            transcribe: Also get lyrics from the audio: True for the default Whisper model, or a model's name
                or folder.
            features: Da-TACOS features to store too, such as "hpcp,mfcc,beats" or "all".
            settings: How to compute those, and how to read precomputed chroma.
            jobs: Files to work on at once. By default one for each core, or 4 uploads.
            layout: How to read manifests and tags.
            progress: Called with each result, and the number to expect in all.
            upload: False has a server read the files at the same paths, as an embedded catalog always does.
            wait: False returns once a server has queued the tracks. An embedded catalog has no queue.

        Returns:
            A result for each track. Bad input gives a failed one, and the rest go on.

        Raises:
            InputError: An option cannot be used. A server takes `transcribe`, `features` and `settings` only
                from its own settings.
            SamesongError: An extra or a model that the options need is missing.

        Examples:
            >>> mine = samesong.Track("mine", "Music/cover.wav", title="Paper Moon")
            >>> [result.outcome for result in catalog.add(mine, "gone.mp3", jobs=1)]
            ['added', 'failed']
        """
        from samesong.ingest.job import Recipe

        recipe = Recipe.of(transcribe, features, settings)
        name = None if collection is None else parse_collection(collection)
        options = AddOptions(jobs, name, patch, restore, upload, wait)
        return self._add(flatten(sources), layout, recipe, options, progress)

    def query(
        self,
        path: FilePath | None = None,
        *,
        id: str | None = None,
        title: str | None = None,
        artist: str | None = None,
        lyrics: str | None = None,
        within: Names = None,
        where: Where = None,
        use: str | Iterable[str] = SIGNALS,
        top: int = DEFAULT_TOP,
        min_score: float | None = None,
        as_size: int | None = None,
        method: str | None = None,
        chroma: str | None = None,
        transcribe: bool | str = False,
        transcribe_doubts: bool | str = False,
        settings: FeatureSettings | None = None,
        encoding: str = "utf-8",
    ) -> QueryResult:
        """Find the versions of a file, of a stored track, or of a title or lyrics.

        Args:
            path: An audio file, or for an embedded catalog a chroma file. It finds its own stored copy.
            id: A stored track, which is left out of its own matches.
            title: Stands alone, or replaces that of the file or track.
            artist: Likewise. It only helps to read the title.
            lyrics: Likewise: the text itself.
            within: Search only these collections, as if they were the whole catalog.
            where: Only the tracks with these values, or with one of each list: `{"label": "Kite"}`.
            use: The signals to match on.
            top: The most matches to give, from 1 to 10,000.
            min_score: The least score, from 0 to 1. By default, matches with the verdict `none` are left out.
            as_size: Score as in a catalog of this many tracks. By default, the catalog's own size.
            method: A published method to judge the audio, such as "qmax".
            chroma: What that method reads: "crema" (the default), "hpcp" or "cens".
            transcribe: As for `add`. A file is transcribed only if `use` has the lyrics. A server goes by its
                own setting, and refuses this one.
            transcribe_doubts: Transcribe only the tracks and stretches whose words could change a verdict,
                and store the result. True or a model, like `transcribe`. A server refuses this one too.
            settings: How to read a chroma file, and which beat tracker a method runs on the file.
            encoding: Of the file's legacy tags, and of a lyrics file beside it.

        Returns:
            The matches, best first.

        Raises:
            TrackNotFoundError: No track has this id.
            InputError: The file, the text or an option cannot be used.
            ServerError: A server's shard is down, and the client does not allow partial results.

        Examples:
            >>> best = catalog.query(id="original", use="audio").matches[0]
            >>> best.id, best.verdict, best.semitones, round(best.tempo_ratio, 1)
            ('cover', 'cover', 2, 1.1)
            >>> catalog.query("Music/other.wav").matches[0].verdict
            'duplicate'
            >>> catalog.query(title="copper wire (remastered)").matches[0].id
            'other'
        """
        options = parse_options(use, method, chroma, as_size, top, min_score, within, where)
        if path is not None and id is not None:
            raise InputError("a query is a file or an id, not both")
        if transcribe and path is None:
            raise InputError("only a file is transcribed for a query: `reindex` transcribes stored tracks")
        model = _doubts_model(transcribe_doubts, options.use)
        if path is None:
            return self._query(id, Text(title, artist, lyrics), options, model)
        from samesong.ingest.job import Recipe

        recipe = Recipe.of(transcribe, options.method.sets, settings)
        return self._query_file(path, Text(title, artist, lyrics), options, recipe, encoding, model)

    def compare(
        self,
        a: str,
        b: str,
        *,
        use: str | Iterable[str] = SIGNALS,
        as_size: int | None = None,
        method: str | None = None,
        chroma: str | None = None,
    ) -> Match:
        """Judge two stored tracks. `samesong.compare` judges two files.

        Args:
            a: The id of the track that stands as the query.
            b: The id of the track to describe relative to it.
            use: The signals to match on.
            as_size: Score as in a catalog of this many tracks. By default, 1,000.
            method: As for `query`.
            chroma: As for `query`.

        Returns:
            `b` as a match of `a`, whatever the verdict.

        Raises:
            TrackNotFoundError: No track has one of the ids.
            InputError: An option cannot be used, or a track lacks what the method reads.

        Examples:
            >>> match = catalog.compare("other", "other-cover")
            >>> match.verdict, match.semitones
            ('cover', -5)
        """
        return self._compare(a, b, parse_options(use, method, chroma, as_size))

    def dedup(
        self,
        *,
        use: str | Iterable[str] = SIGNALS,
        between: Pairs = None,
        prefer: str | None = None,
        again: bool = False,
        transcribe_doubts: bool | str = False,
        progress: Step = None,
    ) -> list[Group]:
        """Link the tracks that no earlier run has, and give every group. It deletes nothing.

        Servers share the work, and go on with it if this process ends.

        Args:
            use: The signals to match on.
            between: Compare only the tracks of these pairs of collections, such as "uploads:reference".
            prefer: As for `groups`.
            again: Also check the tracks that earlier runs did.
            transcribe_doubts: As for `query`. It applies to the tracks that this run checks.
            progress: Called with the number of tracks done, and the number to do.

        Returns:
            What `groups` then gives.

        Raises:
            ServerError: No server has checked a track for 600 seconds.

        Examples:
            >>> sorted(sorted(group.tracks) for group in catalog.dedup())
            [['cover', 'original'], ['other', 'other-cover']]
        """
        how = Grouping.of(use, between, prefer)
        self._link_all(how, again, _doubts_model(transcribe_doubts, how.use), progress, reopen=True)
        return self._groups(None, how)

    def groups(
        self,
        id: str | None = None,
        *,
        use: str | Iterable[str] = SIGNALS,
        between: Pairs = None,
        prefer: str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[Group]:
        """Give the groups by the links and decisions so far, without looking for more.

        Args:
            id: Only the groups of this track.
            use: The signals to group by.
            between: Group only by the links between these pairs of collections.
            prefer: Keep a track of this collection whatever its sound, if it holds all the audio.
            limit: Give a page of so many groups, in the order of their ids.
            after: The id of the last group of the page before.

        Returns:
            The recording groups, and then the work groups.

        Raises:
            TrackNotFoundError: No track has this id.

        Examples:
            >>> _ = catalog.dedup()
            >>> [(group.kind, sorted(group.tracks)) for group in catalog.groups("cover")]
            [('work', ['cover', 'original'])]
        """
        return self._groups(id, Grouping.of(use, between, prefer), Page.of(after, limit))

    def audit(self, *, between: Pairs = None, link: bool = True, progress: Step = None) -> list[Discrepancy]:
        """Test the ISRCs and work ids that are registered against what is heard.

        The findings of a whole catalog also join its `queue`.

        Args:
            between: Only what lies between these pairs of collections.
            link: First link the tracks that `dedup` has not, if the token may. Otherwise it warns of them.
            progress: As for `dedup`.

        Returns:
            The findings, by their kind.

        Examples:
            >>> fixes = [samesong.Track(id, isrc="QZ-AB1-27-00001") for id in ("original", "other")]
            >>> _ = catalog.add(fixes, patch=True)
            >>> [(one.kind, sorted(one.tracks)) for one in catalog.audit()]
            [('isrc-conflict', ['original', 'other'])]
        """
        how = Grouping.of(SIGNALS, between)
        try:
            if link:
                self._link_all(how, False, None, progress)
        except CatalogError as error:
            if not is_denied(error):
                raise
        findings, unchecked = self._audit(how.between)
        if unchecked:
            _log.warning("%s tracks are not checked yet, so findings may be missing", f"{unchecked:,}")
        return findings

    def timeline(self, path: FilePath, *, within: Names = None, where: Where = None) -> Timeline:
        """Find what a long recording plays, such as a DJ set, a radio hour, a concert or an album image.

        Args:
            path: An audio file.
            within: As for `query`.
            where: As for `query`.

        Returns:
            Its cue sheet.

        Raises:
            InputError: The file or an option cannot be used.

        Examples:
            >>> [(cue.id, cue.verdict) for cue in catalog.timeline("Music/cover.wav").cues]
            [('cover', 'duplicate')]
        """
        if is_precomputed(path):
            raise InputError(f"{path}: a timeline needs audio, and not precomputed chroma")
        return self._timeline(path, Selection.of(within, where))

    def tracks(self, *, within: Names = None, where: Where = None) -> Iterator[Track]:
        """Look tracks up by their fields. An ISRC or a work id matches however it is punctuated.

        Args:
            within: Only those of these collections.
            where: As for `query`.

        Returns:
            The tracks, in the order of first arrival.

        Raises:
            InputError: No track has such a collection or field.

        Examples:
            >>> _ = catalog.add(samesong.Track("cover", isrc="QZ-AB1-27-00001"), patch=True)
            >>> [track.id for track in catalog.tracks(where={"isrc": "qzab12700001"})]
            ['cover']
        """
        return self._tracks(Selection.of(within, where))

    def export_to(self, file: FilePath, *, progress: Step = None) -> int:
        """Write the whole catalog to a file, with no audio. Run it again to resume.

        Args:
            file: It is written as FILE.part until it is complete. Only an earlier export is replaced.
            progress: Called with the number of tracks done, and the number to do.

        Returns:
            The number of tracks written.

        Raises:
            InputError: The file cannot be written.

        Examples:
            >>> catalog.export_to("music.export")
            5
        """
        from samesong.catalog.export_file import write_export

        return write_export(file, self._export_block, progress)

    def import_from(self, file: FilePath, *, progress: Step = None) -> int:
        """Fill an empty catalog from an export. Run it again to resume: until then, no change is applied.

        Args:
            file: What `export_to` wrote.
            progress: As for `export_to`.

        Returns:
            The number of tracks that the catalog then has.

        Raises:
            InputError: The file is damaged, in which case nothing is imported, or the catalog is not empty.

        Examples:
            >>> _ = catalog.export_to("music.export")
            >>> with samesong.Catalog("copy.catalog") as copy:
            ...     copy.import_from("music.export")
            5
        """
        from samesong.catalog.export_file import read_export

        read_export(file, self._import_block, progress)
        return len(self)

    @abstractmethod
    def links(self, id: str) -> tuple[Match, ...]:
        """Give the matches that `dedup`, or a server as tracks arrived, stored for a track.

        A client waits for a server's check of the track. `info` says whether there has been one.

        Args:
            id: The track.

        Returns:
            Those that are at least `possible` at the catalog's present size, best first.

        Raises:
            TrackNotFoundError: No track has this id.

        Examples:
            >>> _ = catalog.dedup()
            >>> [(match.id, match.semitones) for match in catalog.links("cover")]
            [('original', -2)]
        """

    @abstractmethod
    def pairs(self, ids: Collection[str] | None = None, *, use: str | Iterable[str] = SIGNALS) -> list[Pair]:
        """Give what there is to review: each pair that is linked as at least `possible`, or decided on.

        Args:
            ids: Only the pairs that hold one of these tracks. Unknown ids are passed over.
            use: The signals to judge by.

        Returns:
            Each pair once, in no set order, with the evidence's own verdict beside any decision.

        Examples:
            >>> _ = catalog.dedup()
            >>> catalog.review("original", "cover", "reject")
            >>> [pair] = catalog.pairs(["cover"])
            >>> pair.query, pair.match.id, pair.match.verdict, pair.decision
            ('cover', 'original', 'cover', 'reject')
        """

    @abstractmethod
    def notices(self, id: str | None = None) -> list[Notice]:
        """Give what the groups do not show, such as decisions that have lapsed.

        Args:
            id: Only the notices that name this track.

        Returns:
            The notices.

        Raises:
            TrackNotFoundError: No track has this id.

        Examples:
            >>> catalog.review("original", "cover", "reject")
            >>> _ = catalog.add(samesong.Track("cover", "Music/other.wav"), jobs=1)
            >>> [notice.kind for notice in catalog.notices("cover")]
            ['lapsed']
        """

    def review(
        self,
        a: str,
        b: str,
        decision: str,
        *,
        reviewer: str | None = None,
        note: str | None = None,
        overrule: bool = False,
        at: str | None = None,
    ) -> None:
        """Overrule the evidence on a pair, until the recording of either track changes.

        Args:
            a: A track's id.
            b: The other's.
            decision: "confirm" (one work), "duplicate" (one recording), "cover" (one work, two recordings),
                "reject" (two works), or "forget" to drop the earlier decision.
            reviewer: Who decides. Where another reviewer has decided otherwise, that stands, and the pair is
                disputed. A decision without a name overrules.
            note: Kept in the history.
            overrule: Set aside what all others have said.
            at: When it was decided, in ISO 8601, if not now.

        Raises:
            TrackNotFoundError: No track has one of the ids.
            InputError: The ids are the same, or the word is no decision.

        Examples:
            >>> catalog.review("original", "cover", "reject")
            >>> catalog.query(id="original").matches
            ()
        """
        self._review(a, b, parse_decision(decision), reviewer, note, overrule, at)

    @abstractmethod
    def undo(self, number: int) -> None:
        """Take back a review. The pair is then as it was without it, and the history shows both.

        Args:
            number: The review's.

        Raises:
            TrackNotFoundError: No review has this number, or one of its tracks is removed.

        Examples:
            >>> catalog.review("original", "cover", "reject")
            >>> catalog.undo(catalog.history()[0].number)
            >>> catalog.query(id="original").matches[0].id
            'cover'
        """

    @abstractmethod
    def history(self, id: str | None = None, *, limit: int | None = None) -> list[Review]:
        """Give what reviewers have said, newest first.

        Args:
            id: Only of the pairs that hold this track.
            limit: At most so many.

        Returns:
            The reviews, and those that were undone.

        Examples:
            >>> catalog.review("original", "cover", "confirm", reviewer="Ann")
            >>> catalog.review("original", "cover", "reject", reviewer="Bo")
            >>> [(one.reviewer, one.decision) for one in catalog.history("cover")]
            [('Bo', 'reject'), ('Ann', 'confirm')]
        """

    def queue(
        self, *, show: str = "open", within: Names = None, search: str = "", after: str | None = None
    ) -> Queue:
        """Give a page of the pairs that need a person, the most useful first.

        Args:
            show: "open" for all of those, or one `Item.need`. Or "reviewed", "rejected" or "all" links.
            within: Only the pairs that have a copy in these collections.
            search: Starts of words in a title, artist, album, code or file name. It also finds sure links.
            after: From the page before.

        Returns:
            The page. It can be short, or even empty, before the last.

        Examples:
            >>> catalog.review("original", "cover", "confirm", reviewer="Ann")
            >>> catalog.review("original", "cover", "reject", reviewer="Bo")
            >>> [(item.need, item.pair.decision) for item in catalog.queue().items]
            [('disputed', 'confirm')]
        """
        return self._queue(QueueView(show, Selection.of(within), search.strip(), after))

    @abstractmethod
    def claim(self, a: str, b: str, reviewer: str | None = None) -> Item:
        """Give a pair as it stands now, and show others for 90 seconds that a reviewer is working on it.

        Args:
            a: A track's id.
            b: The other's.
            reviewer: Whose earlier claim ends. None only reads.

        Returns:
            The item. Its `holder` is another reviewer, if that one came first.

        Examples:
            >>> [catalog.claim("original", "cover", name).holder for name in ("Ann", "Bo")]
            ['Ann', 'Ann']
        """

    @abstractmethod
    def read_audio(self, id: str, start: int = 0, length: int = AUDIO_BYTES) -> tuple[bytes, int]:
        """Read part of a track's audio file, wherever it lies.

        Args:
            id: The track.
            start: The first byte.
            length: The most bytes to read, up to 1 MiB.

        Returns:
            The bytes, and the size of the whole file.

        Raises:
            InputError: The track has no audio, or its file is gone or has changed.

        Examples:
            >>> catalog.read_audio("cover", 8, 4)[0]
            b'WAVE'
        """

    @abstractmethod
    def remove(self, *ids: str | Iterable[str], erase: bool = False, wait: bool = True) -> list[str]:
        """Remove tracks. A server deletes their uploaded audio, and no other file is touched.

        Args:
            *ids: Ids, or lists of them.
            erase: Also clear all but their ids from the catalog, its index and Kafka, and keep them from
                being added again. It returns once that is complete, and also takes tracks removed earlier.
            wait: False returns once a server has queued the removals. An embedded catalog has no queue.

        Returns:
            The ids that were there or, without `wait`, that were queued.

        Examples:
            >>> catalog.remove("cover", "nobody")
            ['cover']
        """

    @abstractmethod
    def ids(self) -> Iterator[str]:
        """Give the id of every track, in the order of first arrival.

        Examples:
            >>> sorted(catalog.ids())
            ['cover', 'original', 'other', 'other-cover', 'unrelated']
        """

    @abstractmethod
    def info(self, id: str) -> TrackInfo:
        """Describe a track. A server also knows those that are queued, have failed or were removed.

        Args:
            id: The track.

        Returns:
            The track as it is stored, with its duration in seconds.

        Raises:
            TrackNotFoundError: No track has this id.

        Examples:
            >>> catalog.info("cover").track.title
            'Paper Moon (Live)'
        """

    @abstractmethod
    def summary(self) -> CatalogInfo:
        """Count what the catalog holds.

        Examples:
            >>> catalog.summary().with_audio
            5
        """

    @abstractmethod
    def collections(self) -> dict[str, int]:
        """Count the tracks of each collection, which is far quicker than `summary`.

        Examples:
            >>> _ = catalog.add(samesong.Track("original"), collection="reference", patch=True)
            >>> catalog.collections()
            {'reference': 1}
        """

    @abstractmethod
    def subjects(self, ids: Collection[str], sets: tuple[str, ...] = ()) -> dict[str, "Subject"]:
        """Fetch tracks with their stored descriptors, as plots and pages do.

        Args:
            ids: The tracks. Unknown ids are passed over.
            sets: The names of descriptor sets.

        Returns:
            By id, each track and the bytes of those sets that it has.

        Raises:
            InputError: No descriptor set has one of the names.

        Examples:
            >>> list(catalog.subjects(["cover", "nobody"], ("tonal",))["cover"].sets)
            ['tonal']
        """

    @abstractmethod
    def _add(
        self,
        sources: Iterable[FilePath | Track],
        layout: "Layout | None",
        recipe: "Recipe",
        options: AddOptions,
        progress: Progress | None,
    ) -> list[AddResult]: ...

    @abstractmethod
    def _query(
        self, id: str | None, text: Text, options: QueryOptions, doubts: str | None
    ) -> QueryResult: ...

    @abstractmethod
    def _query_file(
        self,
        path: FilePath,
        text: Text,
        options: QueryOptions,
        recipe: "Recipe",
        encoding: str,
        doubts: str | None,
    ) -> QueryResult: ...

    @abstractmethod
    def _compare(self, a: str, b: str, options: QueryOptions) -> Match: ...

    def _link_all(
        self, how: Grouping, again: bool, doubts: str | None, progress: Step, reopen: bool = False
    ) -> None:
        for run in range(_RUNS):  # a track that gains a transcript is checked again
            if not self._link(how, again and not run, doubts, progress, reopen and not run):
                break

    @abstractmethod
    def _link(self, how: Grouping, again: bool, doubts: str | None, progress: Step, reopen: bool) -> int:
        """Gives the number of tracks checked. If it may `reopen`, a server checks some old ones again."""

    @abstractmethod
    def _groups(self, id: str | None, how: Grouping, page: Page | None = None) -> list[Group]: ...

    @abstractmethod
    def _audit(self, between: Between) -> tuple[list[Discrepancy], int]: ...

    @abstractmethod
    def _timeline(self, path: FilePath, selection: Selection) -> Timeline: ...

    @abstractmethod
    def _tracks(self, selection: Selection) -> Iterator[Track]: ...

    @abstractmethod
    def _export_block(self, cursor: str) -> bytes: ...

    @abstractmethod
    def _import_block(self, block: bytes) -> int | None: ...

    @abstractmethod
    def _review(
        self,
        a: str,
        b: str,
        decision: Decision | None,
        reviewer: str | None,
        note: str | None,
        overrule: bool,
        at: str | None,
    ) -> None: ...

    @abstractmethod
    def _queue(self, view: QueueView) -> Queue: ...
