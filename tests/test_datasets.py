"""Labelled sets, from manifests and from the published lists."""

import gzip

import pytest

from samesong import AddResult, InputError, Layout, Track
from samesong.research.evaluation.datasets import read_labelled

LIST = """# a comment, with a <SEP>
%-1, Secret Label
A<SEP>AR1<SEP>1
B<SEP>AR2<SEP>-1

%-1, Secret Label
C<SEP>AR3<SEP>3
"""
TRACKS = """A<SEP>S1<SEP>Ann<SEP>One, "Two"
B<SEP>S2<SEP>Bob<SEP>Uno
C<SEP>S3<SEP><SEP>Tré
X<SEP>S4<SEP>Xi<SEP>Else
"""
BAGS = "# words\n%i,the,love\nA,11,1:2,3:5\nC,12,2:1\nZ,13,1:1\n"


@pytest.fixture
def file(tmp_path):
    def write(name, text, encoding="utf-8"):
        data = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


def failures(labelled):
    return [f"{item.id}: {item.message}" for item in labelled.items if isinstance(item, AddResult)]


def bag(labelled, id):
    bags = labelled.bags
    return {w: n for w, n in zip(bags.words, bags.counts.toarray()[bags.rows[id]], strict=True) if n}


@pytest.mark.parametrize(
    ("suffix", "encoding", "end"), [("", "utf-8", "\n"), (".gz", "utf-8-sig", "\r\n"), ("", "utf-16", "\r")]
)
def test_published_lists(file, suffix, encoding, end):
    listed, tracks, bags = (
        file(f"{n}.txt{suffix}", text.replace("\n", end), encoding)
        for n, text in enumerate((LIST, TRACKS, BAGS))
    )
    labelled = read_labelled(listed, Layout(), tracks=[tracks], musixmatch=[bags])
    assert labelled.items == [
        Track("A", title='One, "Two"', artist="Ann"),
        Track("B", title="Uno", artist="Bob"),
        Track("C", title="Tré"),
        Track("X", title="Else", artist="Xi"),
    ]
    a, b, c, x = labelled.works
    assert a == b != c and c and x is None
    assert {id: bag(labelled, id) for id in labelled.bags.rows} == {"A": {"i": 2, "love": 5}, "C": {"the": 1}}


def test_tracks_without_a_bag_stay_and_the_label_is_no_title(file):
    labelled = read_labelled(file("l.txt", LIST), Layout(), musixmatch=[file("m.txt", BAGS)])
    assert labelled.items == [Track("A"), Track("B"), Track("C")]


def test_files_fill_in_each_other_and_give_no_labels(file, tmp_path):
    titles = file("t.csv", "id,Called,work\nA,One,w9\nB,Uno,w9\nX,Else,w9\n")
    paths = file("p.csv", "id,Called,path\nA,Later,a.mp3\n")
    labels = file("l.csv", "id,work\nA,w1\nB,w1\nC,w1\n")
    labelled = read_labelled(labels, Layout(columns={"title": "Called"}), tracks=[titles, paths])
    assert labelled.items[0] == Track("A", path=str(tmp_path / "a.mp3"), title="One")
    assert labelled.works == ["w1", "w1", "w1", None]
    assert failures(labelled) == [f"C: no --tracks file describes this id ({labels}, line 4)"]


def test_vocabularies_are_joined(file):
    files = [file("m.txt", BAGS), file("n.txt", "%love,you\nB,1,1:7,2:1\n")]
    assert bag(read_labelled(file("l.txt", LIST), Layout(), musixmatch=files), "B") == {"love": 7, "you": 1}


def test_bad_lines_are_named_and_the_rest_goes_on(file, caplog):
    listed = file("l.txt", "E<SEP>a<SEP>1\n" + LIST + "torn\nA<SEP>a<SEP>1\n")
    tracks = file("t.txt", TRACKS + "Y<SEP>short\nW<SEP>S<SEP>No title<SEP>\n")
    bad = ["A,1,1:1", "B,1,4:1", "B,1,0:1", "B,1,1:x", "B,1:1,2:1", "B,1,1:99999999999", "torn"]
    bags = file("m.txt", BAGS + "\n".join([*bad, "B,1,2:2"]))
    labelled = read_labelled(listed, Layout(), tracks=[tracks], musixmatch=[bags])
    assert [item.id for item in labelled.items if isinstance(item, Track)] == list("ABCX")
    places = [(listed, 1), (listed, 9), (listed, 10), (tracks, 5), *((bags, line) for line in range(6, 13))]
    for failure, (path, line) in zip(failures(labelled), places, strict=True):
        assert f"{path}, line {line}" in failure
    assert (bag(labelled, "A"), bag(labelled, "B")) == ({"i": 2, "love": 5}, {"the": 2})
    assert len(labelled.works) == len(labelled.items)
    assert "nothing to match on: 1" in caplog.text


@pytest.mark.parametrize(
    ("text", "others", "message"),
    [
        (LIST, {}, "--tracks"),
        ("id,work\nA,w\n", {}, "--tracks"),
        (LIST, {"tracks": "id,title\nQ,Other\n"}, "--tracks"),
        ("id,title\nA,One\n", {}, "no labels"),
        ("a,b\n1,2\n", {}, "no header"),
        (LIST, {"tracks": "a,b\n"}, "other.txt: no header"),
        (LIST, {"musixmatch": TRACKS}, "other.txt: this is not a musiXmatch file"),
    ],
)
def test_sets_that_cannot_be_used(file, text, others, message):
    with pytest.raises(InputError, match=message):
        read_labelled(file("l.txt", text), Layout(), **{k: [file("other.txt", v)] for k, v in others.items()})
