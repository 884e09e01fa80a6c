import warnings
from dataclasses import astuple
from xml.etree import ElementTree

import numpy as np
import pytest

import samesong
from samesong import Track
from samesong.features import tonal
from samesong.ingest.extraction import null_level
from samesong.ingest.job import Job
from samesong.matching.verify import Subject, compare_subjects
from samesong.report import Picture, comparison, draw, plot_comparison
from samesong.report.figure import MOST_CELLS, as_figure
from samesong.report.recordings import Recording
from samesong.research.synthesis import RATE, perform, write_wav


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """Compares two files, and gives the match and what would be drawn."""
    pictures = []
    monkeypatch.setattr(comparison, "draw", lambda picture, _: pictures.append(picture))
    return lambda a, b: (plot_comparison(a, b, tmp_path / "match.png"), pictures.pop())


def ends(picture):
    return [tuple(path[[0, -1]].T.ravel()) for path in picture.paths]


def along(picture, points):
    cells = (points / picture.seconds * picture.matrix.shape).astype(int)
    return picture.matrix[tuple(np.minimum(cells, np.subtract(picture.matrix.shape, 1)).T)].mean()


def test_a_cover_is_drawn_where_it_truly_aligns(drawn, songs, bent):
    file, truth = bent
    match, picture = drawn(songs["one"], file)
    assert match == samesong.compare(songs["one"], file)
    assert ends(picture) == [astuple(segment)[:4] for segment in match.segments]
    points = np.vstack(picture.paths)
    assert np.ptp(points[:, 0]) > 40
    assert np.percentile(abs(points[:, 1] - truth(points[:, 0])), 90) < 1
    assert picture.seconds == pytest.approx((48.5, 49.2), abs=0.5)
    times = np.arange(2, 46)
    assert along(picture, np.c_[times, truth(times)]) > 2 > 0.5 > picture.matrix.mean()
    assert picture.title.startswith("Cover")
    assert picture.caption == f"B is 2 semitones higher, at {match.tempo_ratio:.2f} × the tempo"


def test_clips_and_strangers_are_drawn_as_reported(drawn, songs, tmp_path):
    clip = write_wav(tmp_path / "clip.wav", perform(1)[25 * RATE : 37 * RATE])
    for a, b, title in ((clip, songs["one"], "Duplicate"), (songs["one"], songs["three"], "No match")):
        match, picture = drawn(a, b)
        assert picture.title.startswith(title)
        assert ends(picture) == [astuple(segment)[:4] for segment in match.segments] != []
        assert (picture.path_name == "aligned") == (title == "Duplicate")


def test_a_song_within_an_hour_shows_in_a_bounded_matrix():
    rng = np.random.default_rng(0)
    hour = np.repeat(rng.normal(0, 3, (4000, 4, 12)), 2, axis=0)
    subjects = []
    for name, values in (("song", hour[5000:5400] + rng.normal(0, 2, (400, 4, 12))), ("hour", hour)):
        frames = tonal.pack(values)
        subjects.append(Subject(Track(name), {"tonal": tonal.Tonal(frames, null_level(frames)).to_bytes()}))
    match = compare_subjects(*subjects, ["audio"])
    picture = comparison.picture_of(match, *(Recording.of(one.track, one.sets["tonal"]) for one in subjects))
    assert picture.matrix.shape == (400, MOST_CELLS)
    (path,) = picture.paths
    assert np.median(path[:, 1] - path[:, 0]) == pytest.approx(5000 / tonal.FRAME_RATE, abs=0.5)
    assert along(picture, path) > 2 * picture.matrix.mean()


def test_any_matrix_is_drawn_on_axes_in_seconds():
    matrix = np.zeros((3000, 50), bool)
    matrix[2251, 10] = True
    axes = as_figure(Picture(matrix, (200, 100), [np.array([[1, 2], [30, 40]])])).axes[0]
    assert (axes.get_xlim(), axes.get_ylim()) == ((0, 200), (0, 100))
    assert np.argwhere(axes.images[0].get_array()).tolist() == [[10, MOST_CELLS * 3 // 4]]
    assert axes.lines[0].get_xydata().tolist() == [[1, 2], [30, 40]]


def test_titles_stay_text(tmp_path, caplog):
    labels = r"Ke$ha & A$AP <b> \frac", "東京 ཀ हिन्दी\x01\udcff"
    with warnings.catch_warnings(action="error"):
        for suffix in ("svg", "pdf", "png"):
            draw(Picture(None, (10, 10), labels=labels), tmp_path / f"plot.{suffix}")
    assert not caplog.records
    texts = set(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert {f"{labels[0]} (seconds)", "東京 ཀ हिन्दी   (seconds)"} <= texts
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")


def test_the_command_extracts_each_file_once(cli, songs, tmp_path, monkeypatch, catalog_folder):
    files, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job: files.append(job) or run(job))
    (by_file,) = cli("compare", songs["two"], songs["two-cover"], "--json", "--plot", tmp_path / "a.PNG")
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    ids = "compare", "two", "two-cover", "--catalog", catalog_folder, "--json"
    assert cli(*ids, "--plot", tmp_path / "b.svg") == cli(*ids)
    assert "B is 5 semitones lower, at 0.85" in (tmp_path / "b.svg").read_text()
    assert (len(files), by_file["semitones"]) == (2, -5)


def test_a_bad_target_is_refused_before_the_work(cli, tmp_path):
    (song := tmp_path / "song.wav").write_text("not even audio")
    (tmp_path / "link.png").symlink_to(song)
    (tmp_path / "folder.png").mkdir()
    reasons = {
        "a.gif": "must end in",
        "no/a.png": "No such",
        "folder.png": "not a file",
        "link.png": "inputs",
    }
    for name, reason in reasons.items():
        cli("compare", song, "missing.wav", "--plot", tmp_path / name, status=2)
        assert reason in cli.errors
    for command in (("dedup",), ("groups",), ("query", song)):
        assert cli(*command, "--report", song, status=2) == ""
    cli("compare", song, song, "--use", "title", "--plot", tmp_path / "a.png", status=2)
    assert song.read_text() == "not even audio"
    assert {path.name for path in tmp_path.iterdir()} == {"catalog", "song.wav", "link.png", "folder.png"}


def test_a_track_without_audio_cannot_be_plotted(catalog, tmp_path):
    catalog.add(Track("words", title="Only a Title"))
    with pytest.raises(samesong.InputError, match="'words' has no audio"):
        plot_comparison("one", "words", tmp_path / "a.png", catalog=catalog)
