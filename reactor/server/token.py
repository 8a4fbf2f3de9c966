"""The token by which the webhook knows that its caller is the API server.

On a managed cluster the API server presents no client certificate, and any pod can connect to the
webhook's port. The token is the last part of the path in the webhook's configuration, which an
ordinary account cannot read.
"""

import hmac
from contextlib import suppress
from pathlib import Path

from reactor.config.options import SettingError

_SHORTEST = 16


class CallerToken:
    def __init__(self, file: Path | None) -> None:
        """With no file, every caller is taken for the API server."""
        self._file, self._token = file, file.read_bytes().strip() if file else b""
        if file and len(self._token) < _SHORTEST:
            raise SettingError(
                f"--webhook-token-file needs a token of at least {_SHORTEST} characters; make one "
                "with openssl rand -hex 16"
            )

    def accepts(self, given: str) -> bool:
        """A token that does not match may be a new one, so the file is then read again."""
        if self._file is None or self._matches(given):
            return True
        with suppress(OSError):
            if given and len(token := self._file.read_bytes().strip()) >= _SHORTEST:
                self._token = token
        return self._matches(given)

    def _matches(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self._token)
