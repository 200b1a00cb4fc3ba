"""Tells whether a call asks a model, and in which API."""

import json
import re
from functools import lru_cache
from typing import NamedTuple

from .calls import HttpCall


class Route(NamedTuple):
    """`pattern` ends a path, and may have the groups `model` and `stream`.

    Other services have routes like these, so a request's body must have one of the `keys` too.
    `api` is None where we cannot read what is said. Only a `writable` call can be given faults.
    """

    api: str | None
    pattern: str
    keys: tuple[str, ...]
    writable: bool = False


_BEDROCK = r"/model/(?P<model>[^/]+(?:/[^/]+)*)"
_CLAUDE_ON_BEDROCK = r"/model/(?P<model>(?:arn:[^/]*/)?[^/]*anthropic\.[^/]*)"
_INVOKE = r"/invoke(?P<stream>-with-response-stream)?"
_VERTEX = r"/anthropic/models/(?P<model>(?!count-tokens)[^/]+):(?:rawPredict|streamRawPredict)"
_GEMINI = r"/(?P<model>[^/:]+):(?:generate|(?P<stream>stream)Generate)Content"
_ROUTES = (
    Route("openai", r"/chat/completions", ("messages",), writable=True),
    Route("responses", r"/responses", ("input", "previous_response_id", "model"), writable=True),
    Route("anthropic", r"/v1/messages", ("messages",), writable=True),
    Route("anthropic", _VERTEX, ("messages",), writable=True),
    Route("anthropic", _CLAUDE_ON_BEDROCK + "/invoke", ("messages",), writable=True),
    Route("gemini", _GEMINI, ("contents",), writable=True),
    Route("anthropic", _BEDROCK + _INVOKE, ("anthropic_version",)),
    Route("converse", _BEDROCK + r"/converse(?P<stream>-stream)?", ("messages", "promptVariables")),
    Route("ollama", r"/api/chat", ("model",)),
    Route("interactions", r"/interactions", ("model", "agent", "input")),
    Route(None, _BEDROCK + _INVOKE, ("messages", "prompt", "inputText", "texts")),
    Route(
        None,
        r"/(?:completions|embeddings|moderations|rerank|messages/count_tokens)",
        ("model", "input", "prompt"),
    ),
    Route(None, r"/(?:api/(?:generate|embed)|v[12]/(?:chat|embed))", ("model",)),
    Route(
        None,
        r":(?:embedContent|batchEmbedContents|countTokens)",
        ("content", "contents", "requests"),
    ),
)
_SAMPLING = ("max_tokens", "max_new_tokens", "temperature", "top_p")


@lru_cache(maxsize=64)
def routes_at(url: str) -> list[tuple[Route, dict[str, str]]]:
    """Each with what the path says. The host does not count, so compatible servers are found."""
    # A program that makes a call has loaded it by now, and one that starts has not.
    from urllib.parse import unquote

    path = unquote(url.partition("?")[0].partition("#")[0]).rstrip("/")
    matches = ((route, re.search(route.pattern + "$", path)) for route in _ROUTES)
    return [
        (route, {key: part for key, part in found.groupdict().items() if part})
        for route, found in matches
        if found
    ]


def asks_a_model(call: HttpCall) -> bool:
    """Whether the call looks like one to a model, also in an API that we cannot read."""
    if call.method != "POST":
        return False
    keys = (key for route, _ in routes_at(call.url) for key in route.keys)
    if any(re.search(rb'"%b"\s*:' % key.encode(), call.body) for key in keys):
        return True
    return _has_a_model_body(call.body)


def _has_a_model_body(body: bytes) -> bool:
    """Only the outermost keys count: a trace that is uploaded holds whole requests further in."""
    if b'"messages"' not in body and b'"prompt"' not in body:
        return False
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        return False
    if not isinstance(request, dict):
        return False
    names_a_model = isinstance(request.get("model"), str)
    is_sampled = any(key in request for key in _SAMPLING)
    if isinstance(request.get("messages"), list):
        return names_a_model or is_sampled
    return "prompt" in request and names_a_model and is_sampled
