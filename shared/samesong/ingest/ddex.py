"""Reads DDEX ERN messages, 3.8 and 4.x: a release with its recordings, or the purge of one.

A track's id is `SENDER/RELEASE/ISRC`, so that two senders, or two releases, never share a track.
No DTD, entity or schema is read, and no file outside the message's folder.
"""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from samesong._util.paths import as_text, is_uri
from samesong._util.textfile import open_unpacked
from samesong.errors import InputError
from samesong.ingest.validation import LIMITS, AudioUnread
from samesong.types import Track

MAX_BYTES = 32 << 20
RELEASE_IDS = ("icpn", "grid", "release_id")  # the own fields that name a release, beside "sender"

_ROOTS = (b"NewReleaseMessage", b"PurgeReleaseMessage")
_COMPOSERS = {"Composer", "ComposerLyricist"}
_WRITERS = {"Lyricist", "Author", "Writer"}


@dataclass(frozen=True, slots=True)
class Delivery:
    """The whole of a release, as of `created`. A purge has no tracks. `fields` name the release."""

    origin: str
    created: datetime
    fields: dict[str, str]
    tracks: list[Track]


def read_delivery(path: Path) -> Delivery | None:
    """None for XML of another kind. Raises `InputError`."""
    with open_unpacked(path) as file:
        start = file.read(1 << 16)
        if not any(root in start.replace(b"\0", b"") for root in _ROOTS):  # also in UTF-16
            return None
        text = start + file.read(MAX_BYTES + 1 - len(start))
    if len(text) > MAX_BYTES:
        raise InputError(f"the DDEX message is larger than {MAX_BYTES >> 20} MiB")
    try:
        parser = XMLParser(target=_Builder())
        parser.feed(text)
        root = parser.close()
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"the XML cannot be read: {error}") from error
    return _delivery(root, path) if root.tag.encode() in _ROOTS else None


class _Builder(TreeBuilder):
    """Drops the namespaces, which differ with every version."""

    def start(self, tag: str, attributes: dict[str, str]) -> Element:
        return super().start(tag.rpartition("}")[2], attributes)

    def doctype(self, *_: object) -> None:
        raise InputError("the DDEX message has a DOCTYPE: entities and outside references are not read")


def _delivery(root: Element, path: Path) -> Delivery:
    releases = root.findall("PurgedRelease") or root.findall("ReleaseList/Release")
    if not releases:
        raise InputError("the DDEX message has no release")
    release = max(
        releases,
        key=lambda one: (
            one.get("IsMainRelease") in ("true", "1"),
            _text(one, "ReleaseType") != "TrackRelease",
        ),
    )
    icpn = _text(release, "ReleaseId/ICPN")
    names = {
        "sender": _text(root, "MessageHeader/SentOnBehalfOf/PartyId", "MessageHeader/MessageSender/PartyId"),
        "icpn": icpn and icpn.lstrip("0").zfill(13),  # a UPC, an EAN and a GTIN differ in their zeros
        "grid": _text(release, "ReleaseId/GRid").replace("-", ""),
        "release_id": _text(release, "ReleaseId/ProprietaryId", "ReleaseId/ISRC"),
    }
    if not (names["sender"] and (name := next(filter(None, map(names.get, RELEASE_IDS)), None))):
        raise InputError("the DDEX message must name its sender, and its release by ICPN, GRid or another id")
    fields = {key: value for key, value in names.items() if value}
    try:
        created = datetime.fromisoformat(_text(root, "MessageHeader/MessageCreatedDateTime"))
    except ValueError:
        raise InputError("the DDEX message has no valid MessageCreatedDateTime") from None
    terms = root.findall("DealList/ReleaseDeal/Deal/DealTerms")
    is_taken_down = terms and all(_text(one, "TakeDown") in ("true", "1") for one in terms)
    tracks: dict[str, Track] = {}
    if root.tag == "NewReleaseMessage" and not is_taken_down:
        parties = {
            _text(one, "PartyReference"): _text(one, "PartyName/FullName")
            for one in root.iterfind("PartyList/Party")
        }
        album = _title(release)
        for recording in root.iterfind("ResourceList/SoundRecording"):
            track = _track(recording, f"{names['sender']}/{name}", album, fields, parties, path.parent)
            tracks.setdefault(track.id, track)  # a release can hold a recording twice
        if not tracks:
            raise InputError("the DDEX message has no sound recording")
    return Delivery(
        as_text(path), created.replace(tzinfo=created.tzinfo or UTC), fields, list(tracks.values())
    )


def _track(
    recording: Element,
    release: str,
    album: str,
    fields: dict[str, str],
    parties: dict[str, str],
    folder: Path,
) -> Track:
    ids = ("SoundRecordingId", "ResourceId", "SoundRecordingEdition/ResourceId")
    isrc = _text(recording, *(f"{one}/ISRC" for one in ids))
    code = isrc or _text(recording, *(f"{one}/ProprietaryId" for one in ids), "ResourceReference")

    def named(people: list[Element]) -> str:
        names = (
            _text(one, "PartyName/FullName")
            or parties.get(_text(one, "ArtistPartyReference", "ContributorPartyReference"))
            for one in people
        )
        return ", ".join(dict.fromkeys(filter(None, names)))[: LIMITS["composer"]]

    def credited(roles: set[str]) -> list[Element]:
        people = (one for one in recording.iter() if one.tag.endswith("Contributor"))
        return [one for one in people if any(_text(part, ".", "Value") in roles for part in one)]

    year = _text(recording, ".//OriginalResourceReleaseDate", ".//PLine/Year", "CreationDate")[:4]
    track = Track(
        f"{release}/{code.replace('-', '').upper()}",
        title=_title(recording),
        artist=_text(recording, ".//DisplayArtistName") or named(recording.findall(".//DisplayArtist")),
        composer=named(credited(_COMPOSERS) or credited(_WRITERS)),
        isrc=isrc,
        year=int(year) if year.isdecimal() else None,
        album=album,
        work_id=_text(recording, "IndirectSoundRecordingId/ISWC", "WorkId/ISWC"),
        fields=fields,
    )
    name = next(_files(recording), None)
    return _with_file(track, name, folder) if name else track


def _files(recording: Element) -> Iterator[str]:
    for details in recording.iter():
        is_preview = (
            _text(details, "IsPreview", "IsClip") in ("true", "1")
            if details.tag.startswith("Technical")
            else True
        )
        for file in () if is_preview else (*details.findall("File"), *details.findall("DeliveryFile/File")):
            if name := _text(file, "FileName"):
                place = _text(file, "FilePath").replace("\\", "/").removesuffix(name)
                yield f"{place.rstrip('/')}/{name}" if place else name
            elif uri := _text(file, "URI", "URL"):
                yield uri


def _with_file(track: Track, name: str, folder: Path) -> Track:
    """Files lie beside the message, or in its `resources` folder."""
    tried = [folder / below / one.lstrip("/") for one in (name, unquote(name)) for below in ("", "resources")]
    file = next((one for one in tried if os.path.isfile(one)), None)  # noqa: PTH113  (never raises)
    if file and file.resolve().is_relative_to(folder.resolve()):
        return replace(track, path=as_text(file))
    reason = "it is outside the message's folder" if file or is_uri(name) else "it was not delivered"
    return AudioUnread(
        **asdict(replace(track, path=name if is_uri(name) else as_text(tried[0]))), reason=reason
    )


def _title(element: Element) -> str:
    shown = _text(element, "DisplayTitleText", "DisplayTitle/TitleText")
    for title in (
        () if shown else (element.find("*/Title[@TitleType='DisplayTitle']"), element.find("ReferenceTitle"))
    ):
        if title is not None and (text := _text(title, "TitleText")):
            version = _text(title, "SubTitle")
            return f"{text} ({version})" if version and version not in text else text
    return shown


def _text(element: Element, *paths: str) -> str:
    """The first that is there and not blank."""
    return next(filter(None, ((element.findtext(path) or "").strip() for path in paths)), "")
