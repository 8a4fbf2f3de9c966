"""One HTTP listener, for as long as a context lasts."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from reactor.model.errors import ReactorError

_BACKLOG = 1024  # in a wide drain, the API server opens a connection for each eviction at once


@asynccontextmanager
async def listening(
    app: web.Application, address: tuple[str, int], flag: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    runner, (host, port) = web.AppRunner(app, access_log=None, shutdown_timeout=0.1), address
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host or None, port, ssl_context=tls, backlog=_BACKLOG).start()
        except OSError as error:
            raise ReactorError(
                f"cannot listen on {host}:{port} ({error.strerror}); choose another {flag}"
            ) from None
        yield
    finally:
        await runner.cleanup()
