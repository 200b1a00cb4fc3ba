"""The hook on aiohttp. It serves observers only: a response cannot be made with no connection."""

from contextlib import suppress
from functools import partial, wraps
from typing import Any
from urllib.parse import urlencode, urlsplit

from .calls import HttpCall, Tap, going_out, is_wanted

_READS = ("read", "readany", "readchunk", "readexactly", "readline", "readuntil")
_ITERATORS = ("iter_any", "iter_chunked", "iter_chunks")


def hook_aiohttp(aiohttp: Any) -> None:
    """Wraps `_request`. The public hooks must be given to each session as it is made."""
    bare = aiohttp.ClientSession._request

    @wraps(bare)
    async def plain(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        with going_out("aiohttp", method, str_or_url, lambda: _body_in(session, options)):
            return await bare(session, method, str_or_url, **options)

    @wraps(plain)
    async def request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        call = _call_in(session, method, str(str_or_url), options)
        if call is None or not (tap := Tap(call)).observers:
            return await plain(session, method, str_or_url, **options)
        with tap.sending():
            response = await plain(session, method, str_or_url, **options)
        with suppress(Exception):
            tap.begin(response.status, response.headers)
            response.content = _CopiedReader(response.content, tap)
        return response

    aiohttp.ClientSession._request = request


def _call_in(session: Any, method: str, url: str, options: dict[str, Any]) -> HttpCall | None:
    with suppress(Exception):
        if is_wanted(method, may_be_transport=True):
            body = _body_in(session, options)
            if isinstance(parameters := options.get("params"), dict):
                url += ("&" if "?" in url else "?") + urlencode(parameters)
            if isinstance(body := body.encode() if isinstance(body, str) else body, bytes):
                headers = {**session.headers, **dict(options.get("headers") or {})}
                return HttpCall(url, urlsplit(url).path, headers, body)
    return None


def _body_in(session: Any, options: dict[str, Any]) -> Any:
    as_json = options.get("json")
    return options.get("data") if as_json is None else session.json_serialize(as_json)


class _CopiedReader:
    """A response's `content`. What it reads is already decompressed."""

    def __init__(self, reader: Any, tap: Tap) -> None:
        self._reader, self._tap = reader, tap

    def __getattr__(self, name: str) -> Any:
        if name in _ITERATORS:
            return partial(getattr(type(self._reader), name), self)
        found = getattr(self._reader, name)
        return partial(self._read, found) if name in _READS else found

    def __aiter__(self) -> Any:
        return type(self._reader).__aiter__(self)

    async def _read(self, read: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            data = await read(*args, **kwargs)
        except BaseException as error:
            self._tap.fail(error)
            raise
        self._tap.feed(data[0] if isinstance(data, tuple) else data)
        if self._reader.at_eof():
            self._tap.end(whole=True)
        return data

    def set_exception(self, *args: Any) -> None:
        """The response calls this as it is released."""
        self._tap.end(whole=False)
        self._reader.set_exception(*args)
