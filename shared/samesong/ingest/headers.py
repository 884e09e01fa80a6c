"""The column headers that manifests are known by: in English, and as Exportify and iTunes translate them."""

from samesong._util.arguments import letters

# A music player's name for a path. Its rows are songs, whether or not their files are on this machine.
_LOCATION = "Location|Ort|Speicherort|Emplacement|Ubicación|Localização|Locatie|場所"
_HEADERS = {
    "id": "Track URI|Track ID|Spotify ID|URI du titre|URI de la canción|URI della traccia|URI da faixa"
    "|Nummer URI|Låtens URI",
    "path": _LOCATION.replace("|", "|File Path|File|File Name|", 1),
    "title": "Track Name|Track Title|Song Title|Song Name|Song|Name|Titelname|Titel|Nom du titre|Titre|Nom"
    "|Nombre de la canción|Título|Nombre|Nome della traccia|Titolo|Nome da faixa|Nome|Nummernaam|Naam"
    "|Låtens namn|Namn|名前",
    "artist": "Artist Name(s)|Artist Name|Artists|Performer|Künstlername(n)|Künstler|Künstler:in|Interpret"
    "|Interpret:in|Nom(s) de l'artiste|Artiste|Nombre(s) del artista|Nome dell'artista|Nome(s) do artista"
    "|Artista|Naam van artiest|Artiest|Artistens namn|アーティスト",
    "composer": "Composers|Komponist|Komponist:in|Compositeur|Compositor|Compositore|Componist|Kompositör"
    "|作曲者",
    "lyrics": "",
    "isrc": "",
    "year": "Release Year|Release Date|Album Release Date|Jahr|Veröffentlichungsdatum des Albums|Année"
    "|Date de sortie de l'album|Año|Fecha de lanzamiento del álbum|Anno|Data di rilascio dell'album"
    "|Data de lançamento do álbum|Jaar|Releasedatum van het album|År|Albumets releasedatum|年",
    "album": "Album Name|Album Title|Release Title",
    "work_id": "ISWC|Work ID|MusicBrainz Work ID",
    "collection": "",
    "action": "Takedown",
    "work": "",
}
# Not read, but they show that a line is the header.
_OTHERS = "Album Artist|Genre|Duration|Length|Time|Track|Track Number|BPM|Key|Label|Comment"


def _split(names: str) -> tuple[str, ...]:
    return tuple(letters(name) for name in names.split("|") if name)


ALIASES = {field: _split(names) for field, names in _HEADERS.items()}
LOCATION, OTHERS = frozenset(_split(_LOCATION)), frozenset(_split(_OTHERS))
