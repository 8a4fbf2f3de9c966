"""What can go wrong in a call to the API server."""

from collections.abc import Callable

from tenacity import RetryCallState

from reactor.model.errors import ReactorError


class ApiError(ReactorError):
    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnavailableError(ApiError):
    """No usable answer. A write may have been applied all the same."""


class UnauthorizedError(UnavailableError):
    """The credentials were not accepted."""


class ConflictError(ApiError):
    """The object has changed since it was read."""


class NotFoundError(ApiError):
    """The object, or its whole kind, does not exist."""


class ExpiredError(ApiError):
    """The server no longer has the history that a watch or a paged list asked for."""


class DeniedError(ApiError):
    """RBAC, validation or an admission policy said no, and will say so again."""


def error_for(status: int, message: str, retry_after: float = 0.0) -> ApiError:
    known = {401: UnauthorizedError, 404: NotFoundError, 409: ConflictError, 410: ExpiredError}
    denied = status in (400, 403, 405, 413, 415, 422)
    kind = known.get(status, DeniedError if denied else UnavailableError)
    return kind(message, retry_after)


def or_as_asked(wait: Callable[[RetryCallState], float]) -> Callable[[RetryCallState], float]:
    """That wait between tries, or a longer one if the server sent Retry-After."""

    def longer(attempt: RetryCallState) -> float:
        error = attempt.outcome.exception() if attempt.outcome else None
        return max(wait(attempt), error.retry_after if isinstance(error, ApiError) else 0.0)

    return longer
