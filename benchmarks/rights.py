"""Collections, the audit, timelines, and export and import. Run by `make bench-rights`."""

import json
import os
import random
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

import samesong
from benchmarks import alterations, background, broadcasts
from benchmarks.catalogs import background_folder
from benchmarks.common import CACHE, COMMAND, COVERS, labelled, report, run_parts, timed
from benchmarks.real_set import real_catalog
from samesong import Track
from samesong.catalog.changes import Audio, Put
from samesong.catalog.store import Record

LARGE = 100_000
HOURS = int(os.environ.get("SAMESONG_HOURS", 10))


def copy_into(
    catalog: samesong.Catalog, source: samesong.Catalog, records: list[Record], **fields: str
) -> None:
    audio = (Audio(one.content, source.store.features(one.content)) for one in records)
    catalog.store.write(
        [Put(replace(one.track, **fields), audio=own) for one, own in zip(records, audio, strict=True)]
    )


def large(tracks: list[Record], source: samesong.Catalog, **fields: str) -> samesong.Catalog:
    """Just these, among the background."""
    catalog = samesong.Catalog(background_folder(LARGE))
    catalog.remove([id for id in catalog.ids() if not id.startswith("background-")])
    copy_into(catalog, source, tracks, **fields)
    catalog.searcher()
    return catalog


def gate() -> None:
    """Each master has an upload of each kind of alteration, and four that were altered twice."""
    tracks, works = labelled(COVERS)
    masters, uploads = list({works[track.id]: Track(track.id, track.path) for track in tracks}.values()), {}
    for number, master in enumerate(masters):
        files = [
            alterations.alter(Path(master.path), kind, CACHE / "altered")[0] for kind in alterations.KINDS
        ]
        for at, kind in enumerate(("trim", "eq", "loud", "opus")):
            files.append(alterations.alter(files[(number + 4 * at) % 16], kind, CACHE / "altered")[0])
        uploads |= {Track(file.stem, str(file)): master.id for file in files}
    with samesong.Catalog(CACHE / "gate") as catalog:
        catalog.add(masters, collection="reference")
        catalog.add(list(uploads), collection="uploads")
        found = {one: catalog.query(id=one.id, within="reference").matches[:1] for one in uploads}
        with timed(seconds := []):
            groups = catalog.dedup(between="uploads:reference", prefer="reference", again=True)
    first = {one: match for one, matches in found.items() for match in matches if match.id == uploads[one]}
    verdicts = dict(Counter(match.verdict for match in first.values()))
    report(f"Of {len(uploads):,} uploads, those whose master is first", f"{len(first):,}: {verdicts}")
    kept = sum(
        len(one.tracks) - 1 for one in groups if one.kind == "recording" and one.keep in uploads.values()
    )
    report("`dedup --between`, which keeps the master of", f"{kept:,}, in {seconds[0]:.0f} s")


def collection() -> None:
    """covers50 and the anthems, filled up with synthetic tracks that the large catalog does not have."""
    works = labelled(COVERS)[1] | labelled("anthems/tracks.csv")[1]
    queries = [id for id, work in works.items() if list(works.values()).count(work) > 1]
    with real_catalog() as real, tempfile.TemporaryDirectory() as folder, samesong.Catalog(folder) as own:
        copy_into(own, real, real.store.by_id(works))
        filling = background.puts(range(LARGE, LARGE + 1000 - len(works)))
        own.store.write([replace(one, track=replace(one.track, id=f"own-{one.id}")) for one in filling])
        with large(own.store.by_id(list(own.ids())), own, collection="small") as whole:
            ways = {"A catalog of its own": (own, None), "--in": (whole, "small"), "No filter": (whole, None)}
            for name, (catalog, within) in ways.items():
                seconds, found = [], 0
                for id in queries:
                    with timed(seconds):
                        matches = catalog.query(id=id, use="audio", within=within).matches
                    found += sum(one.verdict == "cover" and works.get(one.id) == works[id] for one in matches)
                median, p95 = np.percentile(seconds, [50, 95]) * 1000
                report(
                    f"{name}, {len(catalog):,} tracks",
                    f"{found} covers; median {median:.0f} ms, p95 {p95:.0f} ms",
                )


def audit() -> None:
    """Each conflict is planted on a work of its own."""
    works, versions = labelled(COVERS)[1], {}
    for id, work in works.items():
        versions.setdefault(work, []).append(id)
    pairs = list(versions.values())
    random.Random(0).shuffle(pairs)
    isrc = {id: f"QZ-AB1-27-{at:05}" for at, id in enumerate(works)}
    iswc = {id: f"T-{at:03}.000.000-0" for at, pair in enumerate(pairs) for id in pair}
    with real_catalog() as real, tempfile.TemporaryDirectory() as folder, samesong.Catalog(folder) as catalog:
        records = {one.track.id: one for one in real.store.by_id(works)}
        copy_into(catalog, real, list(records.values()))
        catalog.add([Track(id, isrc=isrc[id], work_id=iswc[id]) for id in works], patch=True)
        report("Findings in the clean catalog", str(len(catalog.audit())))
        covers = {
            frozenset((one.query, one.match.id)) for one in catalog.pairs() if one.match.verdict == "cover"
        }
        planted: list[tuple[str, str, str]] = []
        for at, (a, b) in enumerate(pairs):
            if at < 10:  # on its own cover, or on another song
                other = pairs[at + 10][0] if at % 2 else b
                catalog.add(Track(other, isrc=isrc[a].replace("-", "").lower()), patch=True)
                planted.append(("isrc-conflict", a, other))
            elif at < 20:
                file, _ = alterations.alter(
                    Path(records[b].track.path), alterations.KINDS[at % 16], CACHE / "altered"
                )
                catalog.add(Track(f"{b}-again", str(file), isrc=f"QZ-XX9-27-{at:05}", work_id=iswc[b]))
                planted.append(("isrc-duplicate", b, f"{b}-again"))
            else:  # none, a new one, or another song's
                work = (None, f"T-{at:03}.999.999-9", iswc[pairs[at - 20][0]])[at % 3]
                catalog.add(replace(records[a].track, isrc=isrc[a], work_id=work))
                planted.append(("work-conflict" if work else "work-suggestion", a, b))
        with timed(seconds := []):
            findings = catalog.audit()
    due = [one for one in planted if one[0].startswith("isrc") or frozenset(one[1:]) in covers]
    hits = [[one.kind == kind and {*ids} <= {*one.tracks} for one in findings] for kind, *ids in due]
    for kind in dict.fromkeys(one[0] for one in due):
        found = [any(row) for row, one in zip(hits, due, strict=True) if one[0] == kind]
        report(f"`{kind}`", f"{sum(found)} of {len(found)}")
    report("Other findings", f"{int((~np.any(hits, axis=0)).sum())}, in {seconds[0]:.1f} s")


def timeline() -> None:
    """The real set, less a fifth of it, is planted among the background."""
    with real_catalog() as real:
        records = sorted(real.store.by_id(list(real.ids())), key=lambda one: one.track.id)
        random.Random(0).shuffle(records)
        known, unknown = records[len(records) // 5 :], records[: len(records) // 5]
        hours = [
            broadcasts.hour(at, *([one.track for one in part] for part in (known, unknown)))
            for at in range(HOURS)
        ]
        catalog, ids = large(known, real), {one.track.id for one in known}
    seconds, errors, plays, wrong, heard = [], [], 0, [], 0.0
    with catalog:
        for file, truth in hours:
            with timed(seconds):
                cues = catalog.timeline(file).cues
            masters, heard = [cue for cue in cues if cue.verdict == "duplicate"], heard + cues[-1].end
            others = [cue for cue in masters if not any(_shared(cue, play) for play in truth)]
            wrong += [
                (file.name, cue, [one.id for one in truth if _shared(replace(cue, id=one.id), one) > 5])
                for cue in others
            ]
            for play in (one for one in truth if one.id in ids):
                plays += 1
                if sum(_shared(cue, play) for cue in masters) >= (play.end - play.start) / 2:
                    own = [cue for cue in masters if _shared(cue, play)]
                    errors.append((own[0].start - play.start, own[-1].end - play.end))
    median, p90 = np.percentile(np.abs(errors), [50, 90])
    report(f"Plays found in {heard / 3600:.1f} hours", f"{len(errors)} of {plays}: {len(errors) / plays:.1%}")
    with real_catalog() as real:  # it holds a few recordings twice
        for name, cue, played in wrong:
            verdicts = {id: real.compare(cue.id, id).verdict for id in played}
            report(f"{name} at {cue.start:.0f} s names {cue.id}", f"which is, to what was played: {verdicts}")
    report("Masters named that were not played", str(len(wrong)))
    report("Boundary error", f"median {median:.2f} s, 90% within {p90:.1f} s")
    report("Speed", f"{heard / sum(seconds):.0f} x real time")


def _shared(cue: samesong.Cue, play: broadcasts.Play) -> float:
    return max(0, min(cue.end, play.end) - max(cue.start, play.start)) * (cue.id == play.id)


def transfer() -> None:
    """By the command line, whose peak memory leaves out the pages of the database that SQLite maps."""
    with real_catalog() as real:
        large(real.store.by_id(labelled(COVERS)[1]), real).close()
    for size in (LARGE // 10, LARGE):
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            file, places = (
                Path(folder, "export"),
                {"export": background_folder(size), "import": Path(folder, "copy")},
            )
            for command, place in places.items():
                with timed(seconds := []):
                    output, peak = _run(command, file, "--catalog", place, "--json")
                [count] = json.loads(output).values()
                report(
                    f"`{command}`, {count:,} tracks",
                    f"{count / seconds[0]:,.0f} tracks/s, in {peak / 1e6:.0f} MB",
                )
            with samesong.Catalog(places["export"]) as before, samesong.Catalog(places["import"]) as after:
                before.reindex()  # as the copy's index is built: from the tracks as they are now
                ids = list(before.ids())[-100:]
                same = sum(before.query(id=id) == after.query(id=id) for id in ids)
                report(
                    "The same answers",
                    f"{same} of {len(ids)} queries; groups: {before.groups() == after.groups()}",
                )


def _run(*arguments: object) -> tuple[bytes, int]:
    process, peak = psutil.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.PIPE), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, (memory := process.memory_info()).rss - memory.shared)
            process.wait(0.1)
    return process.stdout.read(), peak


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (gate, collection, audit, timeline, transfer)})
