"""Tells from a URL whether a request asks a model, and in which API."""

import re
from urllib.parse import unquote

from harness_lab.chat.dialect import Api
from harness_lab.chat.registry import APIS


def _path(url: str) -> str:
    return unquote(re.split(r"[?#]", url, maxsplit=1)[0]).rstrip("/")


def api_at(url: str) -> Api | None:
    """For a POST to this URL or path. The host does not count, so compatible servers are found."""
    path = _path(url)
    return next((api for api in APIS if api.route.search(path)), None)


def said_by_route(api: Api, url: str) -> dict[str, str]:
    """The `model` and `stream` that some APIs have in the path, and not in the body."""
    found = api.route.search(_path(url))
    return {key: part for key, part in found.groupdict().items() if part} if found else {}
