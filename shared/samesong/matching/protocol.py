"""The calls that an embedded catalog and a server's client share. Their arguments are checked once, here."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Protocol, Self

from samesong._util.arguments import flatten
from samesong._util.inputs import FilePath
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError
from samesong.ingest.options import parse_model
from samesong.matching.methods import parse_verifier
from samesong.matching.options import DEFAULT_TOP, QueryOptions, parse_decision, parse_signals
from samesong.types import (
    SIGNALS,
    AddResult,
    CatalogInfo,
    Decision,
    Group,
    Match,
    Notice,
    Pair,
    QueryResult,
    Signal,
    Text,
    Track,
    TrackInfo,
)

if TYPE_CHECKING:  # a client's queries by id have no need of NumPy
    from samesong.catalog.store import Store
    from samesong.ingest.job import Recipe
    from samesong.ingest.tables import Layout
    from samesong.matching.subject import Subject

Progress = Callable[[AddResult, int], None]

_RUNS = 3  # of one `dedup`, at most


def parse_options(
    use: str | Iterable[str],
    method: str | None,
    chroma: str | None,
    as_size: int | None,
    top: int = DEFAULT_TOP,
    min_score: float | None = None,
) -> QueryOptions:
    return QueryOptions(parse_signals(use), top, min_score, parse_verifier(method, chroma), as_size)


def _doubts_model(transcribe_doubts: bool | str, use: Collection[Signal]) -> str | None:
    if transcribe_doubts and not {"audio", "lyrics"} <= set(use):
        raise InputError("doubts are transcribed only where the signals include the audio and the lyrics")
    return parse_model(transcribe_doubts)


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

    def __len__(self) -> int:
        return self.summary().tracks

    @abstractmethod
    def close(self) -> None:
        """Let go of the connections, as the end of a `with` block does.

        Examples:
            >>> catalog.close()
        """

    def add(
        self,
        *sources: FilePath | Track | Iterable[FilePath | Track],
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

        Args:
            *sources: Audio or chroma files, folders, manifests and tracks, or lists of them.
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
        return self._add(flatten(sources), layout, recipe, jobs, progress, upload, wait)

    def query(
        self,
        path: FilePath | None = None,
        *,
        id: str | None = None,
        title: str | None = None,
        artist: str | None = None,
        lyrics: str | None = None,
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
        options = parse_options(use, method, chroma, as_size, top, min_score)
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
        again: bool = False,
        transcribe_doubts: bool | str = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Group]:
        """Link the tracks that no earlier run has, and give every group. It deletes nothing.

        Servers share the work, and go on with it if this process ends.

        Args:
            use: The signals to match on.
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
        signals = parse_signals(use)
        model = _doubts_model(transcribe_doubts, signals)
        for run in range(_RUNS):  # a track that gains a transcript is checked again
            if not self._link(signals, again and not run, model, progress):
                break
        return self.groups(use=signals)

    @abstractmethod
    def groups(self, id: str | None = None, *, use: str | Iterable[str] = SIGNALS) -> list[Group]:
        """Give the groups by the links and decisions so far, without looking for more.

        Args:
            id: Only the groups of this track.
            use: The signals to group by.

        Returns:
            The recording groups, and then the work groups.

        Raises:
            TrackNotFoundError: No track has this id.

        Examples:
            >>> _ = catalog.dedup()
            >>> [(group.kind, sorted(group.tracks)) for group in catalog.groups("cover")]
            [('work', ['cover', 'original'])]
        """

    @abstractmethod
    def links(self, id: str) -> tuple[Match, ...]:
        """Give the matches that `dedup`, or a server as tracks arrived, stored for a track.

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

    def review(self, a: str, b: str, decision: str) -> None:
        """Overrule the evidence on a pair, until the recording of either track changes.

        Args:
            a: A track's id.
            b: The other's.
            decision: "confirm" (one work), "duplicate" (one recording), "cover" (one work, two recordings),
                "reject" (two works), or "forget" to drop the earlier decision.

        Raises:
            TrackNotFoundError: No track has one of the ids.
            InputError: The ids are the same, or the word is no decision.

        Examples:
            >>> catalog.review("original", "cover", "reject")
            >>> catalog.query(id="original").matches
            ()
        """
        self._review(a, b, parse_decision(decision))

    @abstractmethod
    def remove(self, *ids: str | Iterable[str], wait: bool = True) -> list[str]:
        """Remove tracks. No audio file is touched.

        Args:
            *ids: Ids, or lists of them.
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
        jobs: int | None,
        progress: Progress | None,
        upload: bool,
        wait: bool,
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

    @abstractmethod
    def _link(
        self,
        use: tuple[Signal, ...],
        again: bool,
        doubts: str | None,
        progress: Callable[[int, int], None] | None,
    ) -> int: ...

    @abstractmethod
    def _review(self, a: str, b: str, decision: Decision | None) -> None: ...
