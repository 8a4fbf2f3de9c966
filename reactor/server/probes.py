"""/healthz, /readyz and /metrics."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import generate_latest

from reactor.server.listener import listening


@asynccontextmanager
async def serve(address: tuple[str, int], is_ready: Callable[[], bool]) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if is_ready():
            return web.Response(text="ok\n")
        return web.Response(status=503, text="the view of the cluster is not current\n")

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(), headers=headers)

    app = web.Application()
    app.add_routes(web.get(f"/{route.__name__}", route) for route in (healthz, readyz, metrics))
    async with listening(app, address, "--http-address"):
        yield
