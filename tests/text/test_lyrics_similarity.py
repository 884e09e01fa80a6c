import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samesong.text.lyrics import Words, words_similarities

FERRY = """The ferry left at seven with my lantern on the stern
I told the harbour master there was nothing left to burn
So carry me, grey water, past the chapel and the mill
My brother keeps the orchard and the crows are keeping still"""
ORCHARD = """Neon on the motorway, a radio turned low
You counted all the exits that we never got to know
And I told you in the morning there was sugar in the rain
We are dancing in the kitchen till the lights come on again"""
CHINESE = "渡船在七点离开港口，我的灯笼挂在船尾。灰色的河水带我经过磨坊，哥哥守着山坡上的果园，乌鸦一声不响。"
JAPANESE = (
    "渡し船は七時に港を出て、わたしの灯りは船尾でゆれる。"
    "灰色の水よ、水車小屋の向こうへ連れていって。兄は丘のりんご畑を守っている。"
)
THAI = "เรือข้ามฟากออกจากท่าตอนเจ็ดโมงโคมไฟของฉันแขวนอยู่ท้ายเรือสายน้ำสีเทาพาฉันผ่านโรงสีพี่ชายเฝ้าสวนผลไม้บนเนินเขา"
KOREAN = (
    "나룻배는 일곱 시에 항구를 떠나고 내 등불은 뱃고물에서 흔들리네 "
    "잿빛 강물아 방앗간 너머로 나를 데려가 다오"
)
SONGS = [FERRY, ORCHARD, CHINESE, JAPANESE, THAI, KOREAN]


def score(a, b):
    return words_similarities(Words(lyrics=a), [Words(lyrics=b)])[0]


def test_markup_case_and_punctuation_do_not_count():
    timed = "\n".join(f"[00:{i:02}.50]{line.upper()}!" for i, line in enumerate(FERRY.splitlines()))
    assert score(FERRY, "[ar:Ann Lee]\n[Verse 1]\n" + timed) == 1


@pytest.mark.parametrize(
    "version",
    [
        "Ye ferrie lefte at seuen with my lanterne on the sterne, I tolde the harbor maister there was "
        "nothynge lefte to burne. Soe carrie mee, gray watter, past the chappell and the myll",
        "the fairy left at seven with my lantern on this turn I sold the harbor master there is nothing "
        "left to learn so marry me great water pass the chapel in the mill my brother keeps the orchid",
        "\n".join(FERRY.splitlines()[2:]),
        "\n".join(reversed(FERRY.splitlines())),
        FERRY + "\n" + ORCHARD,
    ],
    ids=["old spelling", "misheard", "excerpt", "reordered", "medley"],
)
def test_versions_are_the_same_song(version):
    assert score(FERRY, version) >= 0.5


@pytest.mark.parametrize("song", SONGS, ids=range(len(SONGS)))
def test_every_script_bears_errors_and_tells_songs_apart(song):
    with_errors = "".join(letter for i, letter in enumerate(song, 1) if i % 20)
    assert score(song, with_errors) >= 0.5
    assert all(score(song, other) < 0.15 for other in SONGS if other != song)


def test_a_stock_phrase_proves_nothing():
    assert score(FERRY + " oh baby I love you so", ORCHARD + " oh baby I love you so") < 0.5


def test_the_same_words_in_another_order_are_another_song():
    shuffled = FERRY.split()
    random.Random(0).shuffle(shuffled)
    assert score(FERRY, " ".join(shuffled)) < 0.5


@pytest.mark.parametrize(
    "lyrics",
    [None, "", "[Instrumental]", "(This song is an instrumental)", "♪ ♪ ♪", "Thanks for watching! " * 50],
    ids=range(6),
)
def test_too_few_words_are_no_evidence(lyrics):
    assert score(lyrics, lyrics) is None
    assert score(lyrics, FERRY) is None
    assert score(FERRY, lyrics) is None


def test_the_best_two_texts_decide():
    misheard = FERRY.replace("ferry", "fairy").replace("harbour master", "barber faster")
    others = [Words(ORCHARD, FERRY), Words(FERRY, "la la"), Words(None, ORCHARD), Words("la la", ""), Words()]
    query = Words(CHINESE, misheard)
    scores = words_similarities(query, others)
    assert scores == [score(misheard, FERRY), score(misheard, FERRY), 0, None, None]
    assert scores == [words_similarities(other, [query])[0] for other in others]


def test_a_score_does_not_depend_on_the_other_candidates():
    texts = [song[:length] for length in (0, 3, 60, 90, 150, 999) for song in SONGS] + ["| |", "the"]
    together = words_similarities(Words(FERRY), [Words(text) for text in texts])
    assert together == [score(FERRY, text) for text in texts]
    assert words_similarities(Words(FERRY), []) == []


LYRICS = st.text(max_size=200) | st.lists(st.sampled_from("\n".join(SONGS).splitlines())).map(" ".join)


@settings(derandomize=True, deadline=None)
@given(LYRICS, LYRICS)
def test_any_pair_scores_alike_both_ways(a, b):
    assert score(a, a) in (1, None)
    assert score(a, b) == score(b, a)
    assert 0 <= (score(a, b) or 0) <= 1
