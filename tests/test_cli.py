import json
import subprocess
import sys

import pytest


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "samesong", "--help"]
    imported = {
        line.rpartition("|")[2].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "faiss", "sqlalchemy", "grpc", "av"}


def test_the_demo_finds_its_covers(cli):
    found = {
        line["query"]: [(m["id"], m["verdict"], m["semitones"]) for m in line["matches"]]
        for line in cli("demo", "--json")
    }
    assert found == {
        "harbour": [("harbour-live", "cover", 2)],
        "paper": [("papier", "cover", -3)],
        "copper": [("untagged", "cover", 5)],
        "lone": [],
    }


def test_query_prints_the_documented_object(cli):
    (result,) = cli("query", "--id", "one", "--json")
    (match,) = result["matches"]
    assert (result["query"], match["id"], match["verdict"], match["semitones"]) == (
        "one",
        "one-cover",
        "cover",
        2,
    )
    assert match["segments"][0].keys() == {
        "query_start",
        "query_end",
        "match_start",
        "match_end",
        "same_recording",
    }
    assert match["evidence"] == {
        "audio": pytest.approx(1, abs=0.2),
        "title": None,
        "lyrics": None,
        "composer": None,
    }
    assert [len(line["matches"]) for line in cli("query", "--all", "--json")] == [1, 1, 1, 1, 0, 0]
    assert cli("query", "--id", "three") == "three: no match\n"


def test_compare_takes_files_or_ids(cli, songs, catalog_folder):
    (files,) = cli("compare", songs["two"], songs["two-cover"], "--json")
    (ids,) = cli("compare", "two", "two-cover", "--catalog", catalog_folder, "--json")
    assert files["score"] == ids["score"]
    (large,) = cli("compare", songs["two"], songs["three"], "--as-size", 10**6, "--json")
    assert large["score"] < cli("compare", songs["two"], songs["three"], "--json")[0]["score"]
    assert "-5" in cli("compare", songs["two"], songs["two-cover"])


def test_reindex_counts_the_tracks(cli):
    assert cli("reindex") == "nothing to update\n"
    assert "indexed 6 tracks" in cli.errors


def test_users_text_stays_text(cli, tmp_path):
    (tmp_path / "m.jsonl").write_text(json.dumps({"id": "a", "title": "[red]Copper[/] River\x1b[2J"}))
    cli("add", tmp_path / "m.jsonl")
    assert r"[red]Copper[/] River\x1b[2J" in cli("query", "--title", "Copper River", "--min-score", 0)


def test_evaluate(cli, tmp_path):
    (tmp_path / "m.csv").write_text(
        "id,title,work\na,Copper River,1\nb,Copper River (Live),1\nc,Paper Moon,2\n"
    )
    (metrics,) = cli("evaluate", tmp_path / "m.csv", "--use", "title", "--json")
    assert (metrics["features"], metrics["map"], metrics["queries"], metrics["skipped"]) == ("title", 1, 2, 1)
    assert cli("info", "--json")[0]["tracks"] == 6


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("query", 2, "give one of"),
        ("query --id one --all", 2, "give one of"),
        ("query --id one --use tune", 2, "audio, title, lyrics"),
        ("query --id one --top 0", 2, "top must be"),
        ("query --id one --min-score nan", 2, "from 0 to 1"),
        ("query --id one --as-size 0", 2, "must be from 1"),
        ("compare a.mp3 b.mp3 --as-size 0", 2, "must be from 1"),
        ("add m.csv --column title", 2, "FIELD=HEADER"),
        ("query --id nobody", 1, "no track"),
        ("query gone.mp3", 1, "gone.mp3: cannot read"),
        ("query --lyrics gone.txt", 1, "gone.txt: cannot read"),
        ("compare gone.mp3 b.mp3", 1, "gone.mp3: cannot read"),
        ("info --catalog typo", 1, "no catalog"),
        ("evaluate gone.csv", 1, "gone.csv: cannot read"),
    ],
)
def test_mistakes_are_explained(arguments, status, message, cli):
    cli(*arguments.split(), status=status)
    assert message in cli.errors


def test_a_review_file_with_no_decision_key_is_refused(cli, tmp_path):
    (tmp_path / "d.jsonl").write_text('{"a": "one", "b": "two", "verdict": "reject"}')
    cli("review", tmp_path / "d.jsonl", status=1)
    assert "no line names the columns a, b and decision" in cli.errors


def test_a_relative_path_names_the_track_of_that_file(cli, songs, monkeypatch):
    monkeypatch.chdir(songs["one"].parent)
    cli("add", "one.wav")
    cli("remove", "one")
    whole = str(songs["one"])
    assert cli("info", "one.wav", "--json")[0]["id"] == whole
    assert cli("query", "--id", "./one.wav", "--json")[0]["query"] == whole
    cli("dedup")
    assert whole in cli("groups", "one.wav", "--json")[0]["tracks"]
    assert cli("remove", "one.wav", "gone.wav", "--json", status=1) == [
        {"id": whole, "outcome": "removed"},
        {"id": "gone.wav", "outcome": "failed"},
    ]
