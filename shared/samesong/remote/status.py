"""How samesong's errors cross gRPC, in both directions."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from samesong.errors import CatalogError, InputError, SamesongError, TrackNotFoundError

_INPUT_ERRORS = {grpc.StatusCode.NOT_FOUND: TrackNotFoundError, grpc.StatusCode.INVALID_ARGUMENT: InputError}


class ServerError(CatalogError):
    """A call that failed for a cause other than its input.

    Attributes:
        code: Its gRPC status, such as `grpc.StatusCode.UNAVAILABLE`.
    """

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def code_of(error: SamesongError) -> grpc.StatusCode:
    if isinstance(error, ServerError):
        return error.code
    codes = (code for code, kind in _INPUT_ERRORS.items() if isinstance(error, kind))
    return next(codes, grpc.StatusCode.UNAVAILABLE)


@contextmanager
def calling(address: str) -> Iterator[None]:
    """Raise the error that a failed call to this address stands for."""
    try:
        yield
    except grpc.RpcError as error:
        code, details = error.code(), error.details() or ""
        if code in _INPUT_ERRORS:
            raise _INPUT_ERRORS[code](details) from None
        raise ServerError(code, f"{address}: {code.name}: {details}") from None
