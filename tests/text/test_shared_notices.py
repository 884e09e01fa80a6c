"""Text that unrelated tracks share is no cover, and the words of a song still are. All text is invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from samesong import Track
from samesong.catalog.evidence import PairEvidence
from samesong.matching.verdicts import judge
from samesong.text.lyrics import Words, heard_similarities, words_similarities

FERRY = """The ferry left at seven with my lantern on the stern
I told the harbour master there was nothing left to burn"""
NEON = """Neon on the motorway, a radio turned low
You counted all the exits that we never got to know"""
NOTICES = {
    "english": "Sorry, we hold no licence to show the words of this song. Please come back later today.",
    "german": "Leider dürfen wir diesen Liedtext in deinem Land nicht anzeigen. Versuche es später.",
    "chinese": "作词：林小雨 作曲：陈大山 录音室：北方工作室 未经著作权人许可，不得翻唱、翻录或使用",
}
UNRELATED, FAIR = 0.6, 1.7  # audio strengths
SIZES = (2, 1000, 10**6)


def verdicts(**evidence):
    return {judge(PairEvidence(**evidence), size)[1] for size in SIZES}


def similarity(a, b):
    return words_similarities(Words(a), [Words(b)])[0]


@pytest.mark.parametrize("notice", NOTICES.values(), ids=NOTICES)
def test_a_notice_makes_no_work_of_unrelated_recordings(notice, empty, songs):
    empty.add(
        Track("a", str(songs["three"]), "Blue Road", lyrics=notice),
        Track("b", str(songs["four"]), "Winter Harbour", lyrics=notice),
        Track("c", str(songs["one"]), lyrics=f"{FERRY}\n{notice}"),
        jobs=1,
    )
    assert [match.verdict for match in empty.query(id="a").matches] == ["possible", "possible"]
    assert list(empty.dedup()) == []


@pytest.mark.parametrize("block", [*NOTICES.values(), "\n".join(NOTICES.values())], ids=[*NOTICES, "long"])
def test_a_block_within_other_lyrics_is_no_cover_without_audio(block):
    shared = similarity(f"{FERRY}\n{block}", f"{NEON}\n{block}")
    assert shared > 0.5
    assert verdicts(title=0.2, lyrics=shared) == {"possible"}


def test_the_same_words_surface_under_a_free_arrangement():
    assert verdicts(audio=UNRELATED, title=0.2, lyrics=1.0) == {"possible"}
    assert verdicts(audio=UNRELATED, title=0.85, lyrics=0.9) == {"cover"}
    assert verdicts(audio=FAIR, title=0.2, lyrics=0.9) == {"cover"}
    assert verdicts(audio=UNRELATED, title=0.2, lyrics=1.0, heard=0.95) == {"cover"}


def test_lyrics_decide_where_there_is_no_audio():
    assert verdicts(title=0.2, lyrics=1.0) == verdicts(lyrics=0.9) == {"cover"}


def test_only_a_transcript_makes_words_heard():
    notice = NOTICES["english"]
    others = [Words(notice), Words(notice, NEON), Words(FERRY), Words(transcript=FERRY)]
    assert heard_similarities(Words(notice, FERRY), others) == [0, 0, 1, 1]
    assert heard_similarities(Words(FERRY), others) == [None, 0, None, 1]


unit = st.floats(0, 1)


@given(st.none() | st.floats(-1, 5), st.none() | unit, unit, unit, st.integers(1, 10**7))
def test_more_words_in_common_never_lower_a_score(audio, title, fewer, more, size):
    low, high = (judge(PairEvidence(audio, title, one), size)[0] for one in sorted((fewer, more)))
    assert low <= high + 1e-9
