"""Files that are moved, copied, swapped and changed between two runs of `add`. The songs are synthetic."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samesong
from samesong import Track
from samesong.catalog.changes import Put
from samesong.catalog.links import current_links
from samesong.catalog.renaming import rename
from samesong.catalog.schema import tracks
from samesong.dedup.groups import find_groups
from samesong.dedup.presence import find_presence
from samesong.ingest import drives, moves
from samesong.matching.options import Grouping
from samesong.report.entries import group_entries

NAMES = {"one": "a", "one-cover": "b", "two": "c", "two-cover": "d", "three": "e"}


@pytest.fixture
def music(songs, catalog, tmp_path):
    """A folder that the catalog has added and linked, with one pair rejected."""
    folder = tmp_path / "music"
    folder.mkdir()
    for song, name in NAMES.items():
        shutil.copy(songs[song], folder / name)
    catalog.add(folder, jobs=1)
    catalog.remove(songs)
    catalog.dedup()
    catalog.review(str(folder / "c"), str(folder / "d"), "reject")
    return folder


def add(catalog, *sources):
    return {Path(result.id).name: result.outcome for result in catalog.add(sources, jobs=1)}


def grouped(catalog):
    return sorted("".join(sorted(Path(id).name for id in group.tracks)) for group in catalog.groups())


def names(catalog):
    assert len(catalog) == len(list(catalog.ids()))
    return "".join(sorted(Path(id).name for id in catalog.ids()))


def test_a_moved_folder_keeps_its_links_decisions_and_group_ids(catalog, music, monkeypatch):
    monkeypatch.setattr(moves, "_FEW", 2)
    (before,), revision = catalog.groups(), catalog.info(str(music / "a")).revision
    moved = music.rename(music.with_name(os.fsdecode(b"caf\xe9")))
    assert set(add(catalog, moved).values()) == {"moved"}
    assert (names(catalog), grouped(catalog), catalog.groups()[0].id) == ("abcde", ["ab"], before.id)
    assert [match.id for match in catalog.query(id=(moved / "a").as_uri()).matches] == [
        (moved / "b").as_uri()
    ]
    assert [group.id for group in catalog.dedup(again=True)] == [before.id]
    assert catalog.store.write([Put(Track(str(music / "a"), title="Late"), revision + 1)]) == ["stale"]
    moved.rename(music)
    assert set(add(catalog, music).values()) == {"moved"}
    assert (names(catalog), grouped(catalog)) == ("abcde", ["ab"])


def test_any_renaming_keeps_what_is_known_of_each_song(catalog, music):
    places = list("abcde")

    @settings(max_examples=15)
    @given(st.permutations("abcdefg"))
    def shuffle(targets):
        for at, name in enumerate(places):
            (music / name).rename(music / f".{at}")
        for at in range(5):
            (music / f".{at}").rename(music / targets[at])
        expected = {
            new: "unchanged" if old == new else "moved" for old, new in zip(places, targets, strict=False)
        }
        places[:] = targets[:5]
        assert add(catalog, music) == expected
        assert (names(catalog), grouped(catalog)) == ("".join(sorted(places)), ["".join(sorted(places[:2]))])
        assert [match.semitones for match in catalog.links(str(music / places[0]))] == [2]
        assert catalog.query(id=str(music / places[2])).matches == ()  # still rejected

    shuffle()
    assert len(current_links(catalog.store)) == 2


def test_half_a_swap_brings_the_other_half(catalog, music):
    for old, new in ("ax", "ea", "xe"):
        (music / old).rename(music / new)
    assert add(catalog, music / "e") == {"e": "moved"}
    assert (names(catalog), grouped(catalog)) == ("abcde", ["be"])


def test_a_file_moved_over_another_replaces_it(catalog, music):
    (music / "a").replace(music / "e")
    assert add(catalog, music)["e"] == "moved"
    assert (names(catalog), grouped(catalog)) == ("bcde", ["be"])
    assert [Path(match.id).name for match in catalog.query(music / "e").matches] == ["e", "b"]


def test_a_new_file_at_the_old_path_is_a_new_track(catalog, music, songs):
    (music / "a").rename(music / "z")
    shutil.copy(songs["four"], music / "a")
    outcomes = add(catalog, music)
    assert (outcomes["a"], outcomes["z"], grouped(catalog)) == ("added", "moved", ["bz"])


def test_a_copy_is_not_a_move_and_a_file_moves_only_once(catalog, music):
    shutil.copy2(music / "e", music / "x")
    assert add(catalog, music / "x") == {"x": "added"}
    shutil.copy2(music / "a", music / "z")
    (music / "a").rename(music / "y")
    assert add(catalog, music / "y", music / "z") == {"y": "moved", "z": "added"}
    assert names(catalog) == "bcdexyz"


@pytest.fixture
def mounted(catalog, music, monkeypatch):
    """The mount points. The music has been added from a drive of its own."""
    points = {"/", str(music)}
    monkeypatch.setattr(os.path, "ismount", lambda path: str(path) in points)
    monkeypatch.setattr(drives, "_mount_point", drives._mount_point.__wrapped__)
    monkeypatch.setattr(drives, "_mounted_volume", lambda root: "uuid")
    add(catalog, music)
    return points


def gone(catalog):
    return len(
        find_presence(catalog.store, [one.key for one in catalog.store.by_id(list(catalog.ids()))]).gone
    )


def forget_drive_ids(catalog):
    """Leaves the stamps as format 1 has them."""
    with catalog.store.engine.begin() as connection:
        for one in catalog.store.by_id(list(catalog.ids())):
            stamp = " ".join(one.stamp.split()[:2])
            connection.execute(tracks.update().where(tracks.c.key == one.key).values(stamp=stamp))


@pytest.mark.parametrize("format_1", [False, True])
def test_a_second_drive_at_the_same_mount_point_moves_and_deletes_nothing(format_1, catalog, music, mounted):
    if format_1:
        forget_drive_ids(catalog)
    first = music.rename(music.with_name("unplugged"))
    music.mkdir()
    shutil.copy2(first / "a", music / "z")
    assert (add(catalog, music), names(catalog), gone(catalog)) == ({"z": "added"}, "abcdez", 0)
    music.rename(music.with_name("second"))
    first.rename(music)
    assert set(add(catalog, music).values()) == {"unchanged"}
    (music / "b").rename(music / "y")
    (music / "c").unlink()
    assert (add(catalog, music)["y"], gone(catalog)) == ("moved", 1)


def test_a_drive_mounted_over_a_folder_deletes_nothing(catalog, music, mounted):
    (music / "x").mkdir()
    (music / "a").rename(music / "x/a")
    add(catalog, music)
    (music / "x/a").unlink()
    assert gone(catalog) == 1
    mounted.add(str(music / "x"))
    assert gone(catalog) == 0


def test_stamps_of_format_1_need_no_hashing_and_follow_a_renamed_folder(catalog, music, mounted, monkeypatch):
    (music / "x").mkdir()
    (music / "a").rename(music / "x/a")
    add(catalog, music)
    forget_drive_ids(catalog)
    (music / "x").rename(music / "y")
    assert add(catalog, music / "y") == {"a": "moved"}
    monkeypatch.delattr(moves, "content_hash")
    assert set(add(catalog, music).values()) == {"unchanged"}


def test_linux_names_shares_and_partitions(tmp_path, monkeypatch):
    (tmp_path / "1A2B-3C4D").symlink_to("/dev/sdz1")
    table = ["/dev/sdy1 /m/My\\040Stick", "/dev/sdz1 /m/My\\040Stick", "nas:/music /m/nas", "rclone /m/cloud"]
    (tmp_path / "mounts").write_text("".join(f"{line} type rw 0 0\n" for line in table))
    monkeypatch.setattr(drives, "_MOUNTS", tmp_path / "mounts")
    monkeypatch.setattr(drives, "_UUIDS", tmp_path)
    found = [drives._mounted_volume(Path("/m", name)) for name in ("My Stick", "nas", "cloud")]
    assert found == ["1A2B-3C4D", "nas:/music", ""]


def test_the_tracks_of_an_unmounted_drive_stay(catalog, music, mounted, tmp_path):
    mounted.remove(str(music))
    backup = music.rename(tmp_path / "backup")
    music.mkdir()
    assert set(add(catalog, backup).values()) == {"added"}
    assert (names(catalog), grouped(catalog)) == ("aabbccddee", ["ab"])
    assert {Path(group.keep).parent for group in catalog.dedup()} == {music}


def test_the_users_own_id_stays_and_keeps_its_links_at_a_new_path(catalog, songs, tmp_path):
    path = Path(shutil.copy(songs["one"], tmp_path / "a"))
    catalog.add(Track("one", str(path)))
    catalog.dedup()
    moved = path.rename(tmp_path / "b")
    assert add(catalog, moved) == {"b": "added"}
    assert add(catalog, Track("one", str(moved))) == {"one": "updated"}
    assert catalog.info("one").track.path == str(moved)
    assert [match.id for match in catalog.links("one")] == ["one-cover"]


def test_a_changed_file_loses_its_links(catalog, music, songs):
    shutil.copy(songs["four"], music / "a")
    assert add(catalog, music)["a"] == "updated"
    assert (catalog.groups(), catalog.links(str(music / "b")), catalog.dedup()) == ([], (), [])


def test_two_writers_that_see_one_move_make_it_once(catalog, catalog_folder, music):
    new = str((music / "a").rename(music / "z"))
    planned, _ = moves.find_moves(catalog.store, [Track(new, new)])
    with samesong.Catalog(catalog_folder) as other:
        assert add(other, music)["z"] == "moved"
    assert (len(planned), rename(catalog.store, planned), names(catalog)) == (1, set(), "bcdez")


@pytest.mark.parametrize("removed", [False, True])
def test_a_moved_file_inherits_no_decisions_from_the_one_it_replaces(removed, catalog, music):
    catalog.review(str(music / "e"), str(music / "c"), "duplicate")
    catalog.remove([str(music / "e")] * removed)
    (music / "a").replace(music / "e")
    add(catalog, music)
    assert grouped(catalog) == ["be"]


def test_a_file_that_is_gone_is_not_the_one_to_keep(catalog, music):
    def kept(groups):
        return [Path(group.keep).name for group in groups]

    shutil.copy(music / "a", music / "z")
    catalog.add(Track(str(music / "a"), str(music / "a"), year=1960), music / "z")
    catalog.add(Track(str(music / "b"), str(music / "b"), year=1970))
    assert kept(catalog.dedup()) == ["a", "a"]
    (music / "a").unlink()
    assert (kept(catalog.groups()), catalog.groups()[0].reason) == (["z", "z"], "its file is still there")
    (music / "z").unlink()
    assert kept(catalog.groups())[1] == "b"
    assert kept(find_groups(catalog.store, Grouping())) == ["a", "a"]  # as the services see it


def test_a_file_is_no_duplicate_of_itself(catalog, music, tmp_path):
    real = (music / "a").rename(music / "z")
    (music / "a").symlink_to(real)  # the link has the older track
    (tmp_path / "Linked").symlink_to(music)
    catalog.add(tmp_path / "Linked", music, Track("mine", real.as_uri()), jobs=1)
    catalog.remove(str(tmp_path / "Linked" / name) for name in "cd")
    (work,) = groups = catalog.dedup()
    assert (work.kind, set(work.tracks)) == ("work", {str(real), str(music / "b")})
    assert catalog.groups(str(music / "a")) == groups
    entries, _ = group_entries(catalog, groups, ["audio"], None)
    assert [sorted(Path(id).name for id in entry.tracks) for entry in entries] == [["b", "z"], ["c", "d"]]
    catalog.add(shutil.copy(real, music / "copy"))
    assert catalog.dedup()[0].tracks == (str(real), str(music / "copy"))
