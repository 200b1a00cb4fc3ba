"""Tells from a URL whether a request asks a model, and in which API."""

import re
from urllib.parse import unquote

from harness_lab.chat.dialect import Api
from harness_lab.chat.registry import APIS

# Other routes that ask a model and change nothing, each with the keys of which its body has one.
_UNREAD_ROUTES = (
    (
        r"/(completions|embeddings|moderations|rerank|interactions|messages/count_tokens)$",
        ("model", "input", "prompt"),
    ),
    (r"/(api/(chat|generate|embed|embeddings)|v[12]/(chat|embed))$", ("model",)),
    (
        r"/model/[^/]+(/[^/]+)?/(converse(-stream)?|invoke(-with-response-stream)?)$",
        ("messages", "prompt", "inputText"),
    ),
    (r":(embedContent|batchEmbedContents|countTokens)$", ("content", "contents", "requests")),
)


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


def is_for_a_model(url: str, body: bytes) -> bool:
    """For a POST. Other services have routes like these, so the body must fit too."""
    path, api = _path(url), api_at(url)
    keys = [*(api.request_keys if api else ())]
    keys += [key for route, own in _UNREAD_ROUTES if re.search(route, path) for key in own]
    return any(re.search(rb'[{,]\s*"%b"\s*:' % key.encode(), body) for key in keys)
