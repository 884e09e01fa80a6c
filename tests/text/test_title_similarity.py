import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samesong.text.titles import title_similarities
from samesong.types import Track


def score(a, b):
    a, b = (track if isinstance(track, Track) else Track("id", title=track) for track in (a, b))
    return title_similarities(a, [b])[0]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        *(
            ("Blue Road", written)
            for written in [
                "BLUE ROAD!",
                "The Blue Road",
                "Blue Road (Live)",
                "Blue Road [2011 Remaster] (Bonus Track)",
                "Blue Road (Live (Oslo, 1994))",
                "Blue Road (Album Vers. Edit",
                "Blue Road (1967)",
                "Blue Road - Live at the Corn Exchange",
                "Blue Road - Ann Lee Remix",
                "Blue Road - Remastered 2009",
                'Blue Road - From "The Long Winter"',
                "Blue Road feat. Ann Lee",
                "Blue Road (ft. Ann Lee)",
                "Blue Road Official Music Video HD",
                "03 Blue Road.mp3",
                "1-12. Blue Road.flac",
                "07_blue_road.wav",
                "Ｂｌｕｅ　Ｒｏａｄ【ＭＶ】",
            ]
        ),
        ("Déjà Rêvé", "Deja Reve"),
        ("Straße nach Tromsø", "STRASSE NACH TROMSO"),
        ("Walkin' & Wonderin’", "Walking and Wondering"),
        ("Salt 'n' Smoke", "Salt and Smoke"),
        ("S.O.U.P.", "Soup"),
        ("Harbour, Pt. II", "Harbour (Part 2)"),
        ("Синяя дорога", "СИНЯЯ ДОРОГА (кавер)"),
        ("青い道", "青い道（ライブ）"),
        ("नीली सड़क", "नीली सड़क (Live)"),
        ("Live", "Live (Live)"),
        ("Cover Me", "Cover Me - Single Version"),
        ("1999", "1999 (2019 Remaster)"),
        ("(Remix)", "Remix"),
        ("Untitled (Blue Road)", "Blue Road"),
        ("+", "+"),
    ],
)
def test_the_same_title_once_cleaned(a, b):
    assert score(a, b) == 1


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Blue Road", "Ann Lee - Blue Road (Official Video)"),
        ("Blue Road", "Blue Road | Ann Lee"),
        ("Blue Road", "Blue Road by Ann Lee"),
        ("Blue Road", "(I Walked the) Blue Road"),
        ("The Herons - Blue Road", 'Ann Lee "Blue Road" (1972)'),
        ("The Herons - Blue Road", "Ann Lee - Blue Road.wmv"),
        ("Live Forever", "The Herons - Live Forever"),
        ("Let Me Live", "The Herons - Let Me Live"),
        ("1999", "The Herons - 1999"),
        ("蓝色的路", "李安《蓝色的路》"),
        ("Lighthouse Keeper", "Lighthouse Keepre"),
        ("Lighthouse Keeper", "Lighthose Keeper"),
        ("Nocturne in E-Flat Major, Op. 9 No. 2", "Chopin: 3 Nocturnes, Op.9: No.2 in E flat"),
        ("Sonata No. 8 in C Minor, Op. 13: II. Adagio cantabile", "Klaviersonate Nr. 8, Opus 13: 2. Adagio"),
        ("Sonata in A Major, K. 331: III. Alla turca", "Piano Sonata No. 11, KV 331: 3. Rondo alla Turca"),
        ("Clair de lune", "Suite bergamasque, L. 75: III. Clair de lune"),
    ],
)
def test_very_likely_the_same_song(a, b):
    assert 0.85 <= score(a, b) < 1


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Blue Road", "Winter Harbour"),
        ("Blue Road (Live at the Corn Exchange)", "Salt (Live at the Corn Exchange)"),
        ("Blue Road - Live", "Live"),
        ("Blue Road - 1972", "Winter Harbour - 1972"),
        ("Cover Me", "Me"),
        ("1999", "1979"),
        ("Love", "Love Is a Winter Harbour"),
        ("The Official Story", "The Remix"),
        ("The Herons of the North - Blue Road", "The Herons of the North - Winter Harbour"),
        ("Winter Harbour (Part 1)", "Winter Harbour, Pt. II"),
        ("青い道", "赤い花"),
        ("Mazurka, Op. 7 No. 5", "Mazurka, Op. 24 No. 2"),
        ("Mazurka, Op. 7 No. 5", "Mazurka, Op. 7 No. 2"),
        ("Symphony No. 5", "Symphony No. 9"),
        ("Sonata No. 8, Op. 13: I. Allegro", "Sonata No. 8, Op. 13: III. Allegro"),
        ("Bagatelles, Op. 126: No. 1 in G Major", "Bagatelles, Op. 126: No. 5 in G Major"),
        ("Prelude and Fugue in C Major, BWV 846: Prelude", "Prelude and Fugue in C Major, BWV 846: Fugue"),
    ],
)
def test_unrelated(a, b):
    assert score(a, b) < 0.5


def test_a_dropped_g_is_not_another_word():
    assert score("Sing", "Sin") < 0.85


@pytest.mark.parametrize(
    "title",
    [
        None,
        "",
        "  ",
        "-",
        "???",
        "Track 01",
        "track7",
        "01 - Track 1.mp3",
        "Untitled",
        "[untitled]",
        "05.wav",
    ],
)
def test_a_missing_title_is_no_evidence(title):
    assert score(title, title) is None
    assert score(title, "Blue Road") is None
    assert score("Blue Road", title) is None


def test_a_known_artist_is_taken_out_of_the_title():
    assert score(Track("a", title="Ann Lee - Live", artist="Ann Lee"), "Live") == 1
    assert score(Track("a", title="Blue Road - The Herons", artist="Herons"), "Blue Road") == 1


def test_composers_tell_equal_titles_apart():
    def prelude(composer):
        return Track("a", title="Prelude, Op. 23 No. 5", composer=composer)

    assert score(prelude("Sergei Rachmaninoff"), prelude("Alexander Scriabin")) < 0.5
    for composer in ("Rachmaninov, S.", "Рахманинов", "Unknown", None):
        assert score(prelude("Sergei Rachmaninoff"), prelude(composer)) == 1


FRAGMENTS = [*" ()[]\"':,./", " - ", ": ", "Op. ", "No. ", "II", "ix", "7", "01 ", "1999", " in C minor"]
FRAGMENTS += ["Live", "feat. ", "Blue ", "Road", "Ann Lee", "the ", "Part ", "Track", "青い", "é", ".mp3"]
TITLES = st.text(max_size=30) | st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)
TRACKS = st.builds(Track, st.just("id"), title=TITLES, artist=st.none() | TITLES, composer=st.none() | TITLES)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TRACKS, TRACKS)
def test_any_pair_scores_alike_both_ways_and_in_any_company(a, b):
    itself, forth = title_similarities(a, [a, b])
    assert itself in (1, None)
    assert forth == score(b, a)
    assert forth is None or 0 <= forth <= 1
