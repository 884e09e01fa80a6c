"""What the words of a title mean: notes on the version, placeholders, and variant spellings."""

import re

from samesong.text.folding import words

# These make a note of whatever they close: "Ann Lee Remix".
_CLOSING = """version versions ver versao versione mix remix rmx remixed edit remaster remastered
    remasterizado remasterise remastering demo mono stereo acoustic unplugged instrumental karaoke cover
    reprise outtake session sessions recording rerecorded rerecording acapella cappella acappella bootleg
    rework nightcore soundtrack ost tribute videoclip lyrics subtitulado legendado visualizer youtube
    кавер ремикс カバー 翻唱"""
# These close real titles too ("Let Me Live"), so outside brackets a note has no other kind of word.
_AMBIGUOUS = """live explicit clean bonus recorded mastered extended original single lp ep album radio dub
    vocal take vip slowed reverb sped official oficial officiel video audio lyric letra hd hq 4k 720p 1080p
    mv vinyl rpm vivo directo ライブ 现场版 現場版 라이브"""
_FILLING = """the a with w and in on en ao up music digital digitally studio full alternate alternative new
    track previously unreleased high quality re screen clip"""
_CLOSERS = frozenset(_CLOSING.split())
_FILLERS = frozenset(_FILLING.split())
VERSION_WORDS = _CLOSERS | frozenset(_AMBIGUOUS.split())

_NOTE_OPENING = re.compile(
    r"(?:live (?:at|in|from|on|\d+)|recorded|remastered|feat|ft|featuring|prod|produced|(?:as )?made famous"
    r"|originally|in the style of|tribute to|cover(?:ed)? by|cover of|arr|arranged) "
)
# Where a note may start with no bracket or dash before it.
_BARE_NOTE = re.compile(
    r" (?:official|(?:with |w )?lyrics?|music video|hd|hq|4k|720p|1080p|remaster(?:ed)?|karaoke"
    r"|(?:album|single|lp|live|acoustic|original|studio|radio|extended) (?:version|mix|edit|cover))\b"
)
_GUESTS = re.compile(r" (?:feat|(?<!\d )ft|featuring) .*")
_UNNAMED = r"untitled|unnamed|no title|unknown title|sans titre|sin titulo|ohne titel"
_TRACK = r"(?:(?:audio|cd|hidden|bonus|unknown|untitled) ?\d{0,2} )?(?:track|piste|pista|traccia|faixa|spur)"
UNNAMED_TRACK = re.compile(rf"(?:{_UNNAMED}|{_TRACK})(?: no)? ?\d*")
PLACEHOLDER = re.compile(
    rf"{UNNAMED_TRACK.pattern}|(?:unknown|audiotrack|new recording) ?\d*|(?:title|titel|audio) ?\d+"
    r"|0\d|n a|tba"
)

_ARTICLES = ("the", "a", "an")
_VARIANTS = """n=and u=you ya=you oh=o pt=part mister=mr saint=st doctor=dr until=til till=til because=cause
    okay=ok wanna=wantto gonna=gointo gotta=gotto gimme=giveme ii=2 iii=3 iv=4 vii=7 viii=8 ix=9
    one=1 two=2 three=3 four=4 five=5 six=6 seven=7 eight=8 nine=9 ten=10"""
_SPELLINGS = dict(variant.split("=") for variant in _VARIANTS.split())
_INITIALS = re.compile(r" (?<=\b[a-z] )(?=[a-z]\b)")  # the gaps in "u s a"
_VOWELS = frozenset("aeiouy")


def is_note(tokens: list[str]) -> bool:
    """Whether these words tell of the version. "Live at Leeds" does; "Live Forever" does not."""
    telling = [token for token in tokens if token not in _FILLERS and not token.isdigit()]
    return bool(telling) and (
        telling[-1] in _CLOSERS
        or VERSION_WORDS.issuperset(telling)
        or bool(_NOTE_OPENING.match(" ".join(tokens) + " "))
    )


def clean(folded: str) -> str:
    """Plain words, less any guests and any note at the end."""
    name = _GUESTS.sub("", " ".join(words(folded.replace("&", " and "))))
    note = _BARE_NOTE.search(name)
    if note and name[: note.start()] not in _ARTICLES and is_note(name[note.start() :].split()):
        return name[: note.start()]
    return name


def canonical(name: str) -> str:
    """One spelling for the words that have several; no opening article, and no "remix" at the end."""
    tokens = [
        token[:-1] if token.endswith("ing") and not _VOWELS.isdisjoint(token[:-3]) else token
        for token in _INITIALS.sub("", name).split()
    ]
    if len(tokens) > 1 and tokens[0] in _ARTICLES:
        del tokens[0]
    if len(tokens) > 1 and tokens[-1] == "remix":
        del tokens[-1]
    return " ".join([_SPELLINGS.get(token, token) for token in tokens])
