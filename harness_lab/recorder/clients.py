"""Puts the hooks on the HTTP clients. A hook's module is loaded only along with its client."""

from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from types import ModuleType

from .imports import when_imported

HOOKS = {
    "httpx": ".httpx_client",
    "httpx2": ".httpx_client",
    "requests": ".requests_client",
    "aiohttp": ".aiohttp_client",
    "http.client": ".stdlib_client",
    "urllib3": ".urllib3_client",
    "lm15.transports": ".lm15_client",
    "dspy._vendor.lm15.transports": ".lm15_client",
    "websockets.asyncio.client": ".websockets_client",
    "websockets.sync.client": ".websockets_client",
}
_hooked: set[int] = set()


@cache
def hook_clients() -> None:
    """Each client is hooked once it is imported. With nobody listening, a hook changes nothing."""
    for name, hook_module in HOOKS.items():
        when_imported(name, partial(_hook_once, hook_module))


def _hook_once(hook_module: str, client: ModuleType) -> None:
    """A program may make one client an alias of another, or have a module of the same name."""
    if id(client) not in _hooked:
        _hooked.add(id(client))
        with suppress(AttributeError, ImportError):
            import_module(hook_module, __package__).hook(client)
