"""Puts the hooks on the HTTP clients that model SDKs use."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from typing import Any

from .aiohttp_client import hook_aiohttp
from .calls import going_out
from .httpx_client import hook_httpx
from .imports import when_imported
from .requests_client import hook_requests


def hook_http_client(client: Any) -> None:
    _surround(client.HTTPConnection, "request", "http.client")


def hook_urllib3(urllib3: Any) -> None:
    """With TLS it connects before it hands the request to http.client."""
    _surround(urllib3.HTTPConnectionPool, "urlopen", "urllib3")


def _surround(owner: type, name: str, client: str) -> None:
    plain = getattr(owner, name)

    @wraps(plain)
    def send(self: Any, method: str, url: str, body: Any = None, *args: Any, **options: Any) -> Any:
        whole_url = f"//{self.host}:{self.port}{url}" if url.startswith("/") else url
        with going_out(client, method, whole_url, lambda: body):
            return plain(self, method, url, body, *args, **options)

    setattr(owner, name, send)


HOOKS = {
    "httpx": hook_httpx,
    "httpx2": hook_httpx,
    "requests": hook_requests,
    "aiohttp": hook_aiohttp,
    "http.client": hook_http_client,
    "urllib3": hook_urllib3,
}
_hooked: set[int] = set()


@cache
def hook_clients() -> None:
    """Each client is hooked once it is imported. With nobody listening, a hook changes nothing."""
    for name, hook in HOOKS.items():
        when_imported(name, partial(_hook_once, hook))


def _hook_once(hook: Callable[[Any], None], module: Any) -> None:
    """A program may make one client an alias of another, or have a module of the same name."""
    if id(module) not in _hooked:
        _hooked.add(id(module))
        with suppress(AttributeError):
            hook(module)
