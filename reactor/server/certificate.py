"""The webhook's certificate, which is read again whenever its files change."""

import asyncio
import ssl
from pathlib import Path

import structlog

from reactor.config.options import SettingError

log = structlog.get_logger()

_LOOK_EVERY = 2.0


class Certificate:
    def __init__(self, certificate: Path, key: Path) -> None:
        self._files, self._loaded = (certificate, key), b""
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            self._load()
        except OSError as error:
            raise SettingError(
                f"cannot load the webhook's certificate ({error.strerror}); --webhook-cert-file "
                "and --webhook-key-file take a matching pair of PEM files with no passphrase"
            ) from None

    async def keep_current(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            try:
                if self._load():
                    log.info("loaded a new certificate for the webhook")
            except OSError as error:
                log.warning("keeping the webhook's old certificate", error=error.strerror)

    def _load(self) -> bool:
        content = b"".join(file.read_bytes() for file in self._files)
        if content == self._loaded:
            return False
        self._loaded = content
        # A failed load spoils a context, and a rotation may have replaced only one file so far.
        for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.context):
            context.load_cert_chain(*self._files, password="")
        return True
