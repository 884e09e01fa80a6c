"""The errors that samesong raises on purpose. Each message names its cause."""

ERASED = "the track was erased: add it with --restore to bring it back"


class SamesongError(Exception):
    """Base of every error below."""


class InputError(SamesongError):
    """A file, row or query that cannot be used. Trying it again gives the same result."""


class TrackNotFoundError(InputError):
    """No track in the catalog has this id."""


class CatalogError(SamesongError):
    """The catalog is missing, unreachable or in a format that this version cannot read."""


class RefusedError(CatalogError, InputError):
    """The database will not store these values. Trying them again gives the same result."""


def is_denied(error: Exception) -> bool:
    """Whether a server refused the call for its token's rights. Telling needs no import of gRPC."""
    return getattr(getattr(error, "code", None), "name", None) == "PERMISSION_DENIED"
