"""Asks the real model on behalf of a contained command, which has no network of its own."""

import threading
import urllib.request
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any

from harness_lab.adapters.proxy.upstream import BODY_HEADERS, passed_on
from harness_lab.adapters.replay.matching import Match, Request
from harness_lab.recorder.calls import HttpReply
from harness_lab.recorder.routes import routes_at

_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Live:
    """`runs` are the recorded conversations whose replies no longer hold."""

    runs: Collection[str | None]

    def takes(self, request: Request, match: Match) -> bool:
        """For a request that looks like one to a model. A tool's own POST may look so too."""
        recorded = match.recorded
        if recorded is None:
            return any(routes_at(request.url))
        if recorded.event != "model":
            return False
        is_due = match.is_equal or match.is_in_place
        return recorded.run in self.runs or match.is_extra or bool(match.doubt) or not is_due


class _AsItCame(urllib.request.HTTPErrorProcessor):
    """An error or a redirect is for the program's own client to deal with."""

    def http_response(self, request: Any, response: Any) -> Any:
        return response

    https_response = http_response


def forwarded(request: Request, headers: Mapping[str, str]) -> Future[HttpReply | Exception]:
    """Its thread holds nothing up, since the program may give the call up."""
    reply = Future[HttpReply | Exception]()
    threading.Thread(target=lambda: reply.set_result(_asked(request, headers)), daemon=True).start()
    return reply


def _asked(request: Request, headers: Mapping[str, str]) -> HttpReply | Exception:
    sent = dict(passed_on(headers.items(), *BODY_HEADERS))
    try:
        call = urllib.request.Request(request.url, request.body, sent, method=request.method)
        with urllib.request.build_opener(_AsItCame).open(call, timeout=_PATIENCE_SECONDS) as reply:
            kept = passed_on(reply.headers.items(), "content-length")
            return HttpReply(reply.status, {k.lower(): v for k, v in kept}, reply.read())
    except (OSError, HTTPException, ValueError) as error:
        return error
