"""What each token may do."""

import hmac
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr

from samesong.catalog.remarks import MAX_REVIEWER
from samesong.catalog.selection import parse_collection
from samesong.errors import InputError

# A call that is in none of these needs the services' own token.
_READS = {
    "FindCovers",
    "FindCoversByAudio",
    "GetTimeline",
    "CompareTracks",
    "GetTrack",
    "GetStates",
    "FindTracks",
    "ListLinks",
    "ListPairs",
    "ListTracks",
    "ListGroups",
    "ListNotices",
    "GetDescriptors",
    "GetCatalog",
    "Audit",
    "ListCollections",
    "ListReviews",
    "GetQueue",
    "ClaimItem",
    "ReadAudio",
    "ServerReflectionInfo",
}
_WRITES = {"SubmitTrack", "SubmitTracks", "RemoveTracks", "UploadAudio", "ReviewLink", "UndoReview"}
_WHOLE_READS, _WHOLE_WRITES = {"ExportBlock", "GetDedupProgress"}, {"ImportBlock", "StartDedup"}


def _checked(name: str) -> str:
    try:
        return parse_collection(name)
    except InputError as error:
        raise ValueError(str(error)) from None


_Name = Annotated[str, AfterValidator(_checked)]


class Grant(BaseModel):
    """A further token. With `collections`, the catalog seems to hold only those.

    If it has a `name`, its decisions are recorded under that.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    token: SecretStr
    name: str | None = Field(None, min_length=1, max_length=MAX_REVIEWER)
    read_only: bool = False
    collections: tuple[_Name, ...] = Field((), min_length=1)

    def allows(self, method: str) -> bool:
        reads, writes = (
            (_READS, _WRITES) if self.collections else (_READS | _WHOLE_READS, _WRITES | _WHOLE_WRITES)
        )
        return method in reads or (method in writes and not self.read_only)


def bearer(metadata: Iterable[tuple[str, Any]]) -> str | bytes:
    header: str | bytes = dict(metadata).get("authorization", "")
    return header


def authorised(token: SecretStr | None, header: str | bytes) -> bool:
    given = header.encode(errors="replace") if isinstance(header, str) else header
    return token is None or hmac.compare_digest(given, f"Bearer {token.get_secret_value()}".encode())


def grant_of(grants: Sequence[Grant], metadata: Iterable[tuple[str, Any]]) -> Grant | None:
    header = bearer(metadata)
    return next((grant for grant in grants if authorised(grant.token, header)), None)


def scope_of(grants: Sequence[Grant], context: Any) -> tuple[str, ...]:
    """The collections that an admitted call is limited to, if any."""
    grant = grant_of(grants, context.invocation_metadata())
    return grant.collections if grant else ()
