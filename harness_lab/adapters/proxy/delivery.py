"""Carries a model's reply from the upstream to the client."""

import asyncio
import codecs
from contextlib import suppress

from aiohttp import ClientResponse, web

from harness_lab.adapters.proxy.upstream import BODY_HEADERS, RETRY_HEADERS, Headers, passed_on
from harness_lab.chat.events import read_array, read_events, split_array, split_events
from harness_lab.chat.wire.model_reply import ModelReply, ends_answer, ends_stream
from harness_lab.recorder.calls import HttpReply, Tap

# Bytes that are not UTF-8 reach the client as they came.
LOSSLESS = "surrogateescape"


class Delivery:
    """A stream goes out as it arrives, except for its end.

    A client acts as soon as it has the end, so that waits until the reply is checked and recorded.
    """

    def __init__(self, request: web.BaseRequest) -> None:
        self.request = request
        self._response = web.StreamResponse()
        self._headers: Headers = []
        self._sent = 0

    async def receive(
        self, upstream: ClientResponse, tap: Tap, *, hold: bool, as_array: bool
    ) -> ModelReply:
        """With `hold`, nothing goes ahead. With `as_array`, a body of JSON is a stream too."""
        headers = upstream.headers
        self._headers = passed_on(headers.items(), *BODY_HEADERS, *RETRY_HEADERS, "content-type")
        retry = tuple((name, headers[name]) for name in RETRY_HEADERS if name in headers)
        head = ModelReply(upstream.status, headers.get("content-type", ""), "", retry)
        tap.begin(upstream.status, headers)
        if head.has_event_frames or (as_array and head.status == 200):
            try:
                body = await self._relay(upstream, tap, head, hold)
            except asyncio.CancelledError:
                # A client that stops reading a stream has not given up its call.
                tap.end(whole=False)
                raise
        else:
            tap.feed(raw := await upstream.read())
            body = raw.decode(errors=LOSSLESS)
        return ModelReply(head.status, head.content_type, body, retry)

    async def _relay(self, upstream: ClientResponse, tap: Tap, head: ModelReply, hold: bool) -> str:
        decode = codecs.getincrementaldecoder("utf-8")(LOSSLESS).decode
        framed = head.has_event_frames
        split, read = (split_events, read_events) if framed else (split_array, read_array)
        received: list[str] = []
        rest = ""
        async for chunk in upstream.content.iter_any():
            tap.feed(chunk)
            blocks, rest = split(rest + decode(chunk))
            for block in blocks:
                received.append(block)
                events = list(read(block))
                if framed and any(map(ends_stream, events)):
                    return "".join(received)
                hold = hold or any(map(ends_answer, events))
                if not hold:
                    await self._send(head, block)
        return "".join(received) + rest

    async def untouched(
        self, upstream: ClientResponse, tap: Tap | None = None
    ) -> web.StreamResponse:
        """For a route that the proxy does not read. With a tap, the body has been decoded."""
        is_decoded = tap is not None and "content-encoding" in upstream.headers
        left_out = BODY_HEADERS if is_decoded else ()
        self._response.set_status(upstream.status, upstream.reason)
        self._response.headers.extend(passed_on(upstream.headers.items(), *left_out))
        tap = tap or Tap(())
        tap.begin(upstream.status, upstream.headers)
        if upstream.content.at_eof():
            tap.end(whole=True)
        await self._response.prepare(self.request)
        async for chunk in upstream.content.iter_any():
            tap.feed(chunk)
            if upstream.content.at_eof():
                tap.end(whole=True)
            await self._response.write(chunk)
        return self._response

    async def whole(self, reply: HttpReply) -> web.StreamResponse:
        """For one that is at hand. It breaks off where the recorded one did."""
        self._response.set_status(reply.status)
        self._response.headers.extend(passed_on(reply.headers.items(), *BODY_HEADERS))
        if reply.error is None:
            self._response.content_length = len(reply.body)
        await self._response.prepare(self.request)
        await self._response.write(reply.body)
        return self._response if reply.error is None else self.hang_up()

    async def finish(self, reply: ModelReply) -> web.StreamResponse:
        if not reply.has_event_frames and not self._response.prepared:
            self._response.content_length = len(reply.body.encode(errors=LOSSLESS))
        await self._send(reply, reply.body[self._sent :])
        with suppress(ConnectionError):
            await self._response.write_eof()
        return self._response

    async def fail(self, reply: ModelReply) -> web.StreamResponse:
        """A stream that has begun can only be broken off, as the upstream's was."""
        if not self._response.prepared:
            return await self.finish(reply)
        return self.hang_up()

    def hang_up(self) -> web.StreamResponse:
        if self.request.transport is not None:
            self.request.transport.close()
        return self._response

    async def _send(self, head: ModelReply, text: str) -> None:
        self._sent += len(text)
        # A client that has left is no fault of the model's.
        with suppress(ConnectionError):
            if not self._response.prepared:
                self._response.set_status(head.status)
                typed = [("Content-Type", head.content_type)] if head.content_type else []
                self._response.headers.extend([*self._headers, *head.retry_headers, *typed])
                await self._response.prepare(self.request)
            await self._response.write(text.encode(errors=LOSSLESS))
