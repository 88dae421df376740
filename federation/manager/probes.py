"""/healthz, /readyz and /metrics."""

import contextlib
from collections.abc import AsyncIterator, Callable

from aiohttp import web
from prometheus_client import REGISTRY, disable_created_metrics
from prometheus_client.exposition import choose_encoder

from federation.errors import UserError

_DISABLED = "0"


@contextlib.asynccontextmanager
async def serving(
    metrics_addr: str, healthz_addr: str, ready: Callable[[], bool]
) -> AsyncIterator[None]:
    """Serves the endpoints. The two addresses may be the same, and "0" disables one."""

    async def healthz(_: web.Request) -> web.Response:
        # This ignores the host cluster, because restarting us cannot end an outage there.
        return web.Response(text="ok")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok") if ready() else web.Response(status=503, text="not ready")

    disable_created_metrics()  # type: ignore[no-untyped-call]
    routes = {metrics_addr: [web.get("/metrics", _metrics)]}
    routes.setdefault(healthz_addr, []).extend(
        [web.get("/healthz", healthz), web.get("/readyz", readyz)]
    )
    routes.pop(_DISABLED, None)
    async with contextlib.AsyncExitStack() as stack:
        for address, served in routes.items():
            flag = "--metrics-addr" if address == metrics_addr else "--healthz-addr"
            app = web.Application()
            app.add_routes(served)
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            try:
                await web.TCPSite(runner, *_split(address, flag)).start()
            except (OSError, UnicodeError) as error:
                cause = str(getattr(error, "strerror", error)).rpartition(": ")[2]
                raise UserError(
                    f"cannot listen on {address}: {cause}; choose another address with {flag}"
                ) from None
        yield


async def _metrics(_: web.Request) -> web.Response:
    encode, content_type = choose_encoder("text/plain")
    return web.Response(body=encode(REGISTRY), headers={"Content-Type": content_type})


def _split(address: str, flag: str) -> tuple[str | None, int]:
    host, colon, port = address.rpartition(":")
    if not (colon and port.isdecimal() and len(port) <= 5 and int(port) < 2**16):
        raise UserError(f"{flag} is {address!r}; write HOST:PORT, or :PORT for all interfaces")
    return host.strip("[]") or None, int(port)
