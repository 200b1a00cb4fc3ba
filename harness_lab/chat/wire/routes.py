"""Tells from a URL which of our APIs a request is in."""

from harness_lab.chat.dialect import Api
from harness_lab.chat.registry import APIS
from harness_lab.recorder.routes import routes_at

API_NAMED = {api.name: api for api in APIS}


def api_at(url: str) -> Api | None:
    """For a POST to this URL or path whose reply we can write as well as read."""
    return next((API_NAMED[str(route.api)] for route, _ in routes_at(url) if route.writable), None)


def said_by_route(api: Api, url: str) -> dict[str, str]:
    """The `model` and `stream` that some APIs have in the path, and not in the body."""
    return next((said for route, said in routes_at(url) if route.api == api.name), {})
