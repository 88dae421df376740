"""What can go wrong between a client and an API server. Each is for `Proxy.suffering`."""

import asyncio
import json

from aiohttp import web

from tests.chaos.proxy import End, Fault, Reset


def _status(code, reason):
    return {"kind": "Status", "code": code, "reason": reason, "message": f"injected {reason}"}


def _refusal(code, reason, headers=None):
    return web.json_response(_status(code, reason), status=code, headers=headers)


class Cut(Fault):
    """Every connection is reset, old and new."""

    resets_connections = True

    async def on_request(self, call, send):
        raise Reset


class BlackHole(Fault):
    """Connections stay open and carry nothing. When it ends, they are reset."""

    async def on_request(self, call, send):
        await self.over.wait()
        raise Reset

    async def on_event(self, call, line, stream):
        if self.strikes(call):
            await self.on_request(call, None)


class Slow(Fault):
    seconds = 0.3

    async def on_request(self, call, send):
        await asyncio.sleep(self.seconds)


class Throttled(Fault):
    retry_after = 1

    async def on_request(self, call, send):
        return _refusal(429, "TooManyRequests", {"Retry-After": str(self.retry_after)})


class ServerError(Fault):
    """Answers with a server error, worded alternately as by an API server and a load balancer."""

    async def on_request(self, call, send):
        if len(self.struck) % 2:
            return _refusal(500, "InternalError")
        return web.Response(status=502, text="<h1>Bad Gateway</h1>", content_type="text/html")


class ExpiredToken(Fault):
    """The server itself refuses, since it is shown a token that it does not know."""

    async def on_request(self, call, send):
        call.headers["Authorization"] = "Bearer expired"


class _OnWrites(Fault):
    def concerns(self, call):
        return call.is_write


class LostAnswer(_OnWrites):
    """The write succeeds, but the client alternately gets a timeout and no answer."""

    async def on_request(self, call, send):
        told = len(self.struck) % 2
        await asyncio.shield(send())
        if told:
            return _refusal(504, "Timeout")
        raise Reset


class LateWrite(_OnWrites):
    """The connection breaks at once, and the write lands a while later."""

    seconds = 1

    async def on_request(self, call, send):
        send(after=self.seconds)
        raise Reset


class _OnWatches(Fault):
    def concerns(self, call):
        return call.is_watch


class ExpiredWatch(_OnWatches):
    """Watches, old and new, get the error that follows a compaction: a 410 inside a 200."""

    _event = json.dumps({"type": "ERROR", "object": _status(410, "Expired")}).encode() + b"\n"

    async def on_request(self, call, send):
        return web.Response(body=self._event, content_type="application/json")

    async def on_event(self, call, line, stream):
        if self.strikes(call):
            await stream.write(self._event)
            raise End


class _OnEvents(Fault):
    def strikes(self, call):
        return False

    async def on_event(self, call, line, stream):
        if line and super().strikes(call):
            await self.spoil(line, stream)


class TornWatch(_OnEvents):
    """Half of an event arrives. Then the connection breaks or, every other time, just ends."""

    async def spoil(self, line, stream):
        await stream.write(line[: len(line) // 2])
        raise Reset if len(self.struck) % 2 else End


class LaggingWatch(_OnEvents):
    """Events are held back until the fault ends, so a cache is stale and does not know it."""

    async def spoil(self, line, stream):
        await self.over.wait()


class SmallPages(Fault):
    def concerns(self, call):
        return "limit" in call.url.query

    async def on_request(self, call, send):
        call.url = call.url.update_query(limit="2")


class ExpiredPage(Fault):
    def concerns(self, call):
        return "continue" in call.url.query

    async def on_request(self, call, send):
        return _refusal(410, "Expired")
