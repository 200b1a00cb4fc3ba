"""A small client for any server that speaks OpenAI's chat completions."""

import json
import os
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import describe_error, shorten

KEY_VARIABLE = "HARNESS_LAB_API_KEY"

Request = dict[str, Any]
# One choice of a completion: `message` and `finish_reason`.
Reply = dict[str, Any]
Model = Callable[[Request], Reply]

_PAUSES = (0.5, 2.0)
_LARGEST_REPLY = 16 << 20
_WRONG_SETUP = (301, 302, 303, 307, 308, 401, 403, 404)


class ModelError(Exception):
    """One request got no usable reply. Another may."""


class _Busy(ModelError):
    """The server asks for the same request again, later."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the key to a server that the user never named."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class ChatModel:
    """A model behind `base_url`, such as `http://127.0.0.1:8080/v1`. It adds up the tokens used.

    The key defaults to the variable HARNESS_LAB_API_KEY. A server that cannot be reached, or that
    refuses the key or the address, raises `UsageError`, since no later request would fare better.
    `options` replace keys of every request; None removes one that the server does not take.
    """

    def __init__(
        self,
        base_url: str,
        name: str = "default",
        *,
        api_key: str | None = None,
        timeout: float = 120,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if not _is_web_address(base_url):
            raise UsageError(f"a model's URL looks like http://HOST:PORT/v1, not {base_url!r}")
        self.name = name
        self.options = dict(options or {})
        self.prompt_tokens = self.completion_tokens = 0
        self._url = base_url.rstrip("/") + "/chat/completions"
        self._timeout = timeout
        self._headers = {"Content-Type": "application/json"}
        if key := (api_key or os.environ.get(KEY_VARIABLE, "")).strip():
            self._headers["Authorization"] = f"Bearer {key}"
        self._opener = urllib.request.build_opener(_NoRedirects)

    def __call__(self, request: Request) -> Reply:
        for pause in _PAUSES:
            try:
                return self._complete(request)
            except _Busy:
                time.sleep(pause)
        return self._complete(request)

    def as_sent(self, request: Request) -> Request:
        """The request with this model's name and options added, less the keys that are None."""
        whole = {"model": self.name, **request, **self.options}
        return {key: value for key, value in whole.items() if value is not None}

    def _complete(self, request: Request) -> Reply:
        body = self._post(json.dumps(self.as_sent(request)).encode())
        try:
            completion = json.loads(body)
            choice = completion["choices"][0]
            reply = {"message": {**choice["message"]}, "finish_reason": choice.get("finish_reason")}
        except (ValueError, LookupError, TypeError):
            raise ModelError(f"not a chat completion: {_excerpt(body)}") from None
        usage = completion.get("usage") or {}
        self.prompt_tokens += usage.get("prompt_tokens") or 0
        self.completion_tokens += usage.get("completion_tokens") or 0
        return reply

    def _post(self, body: bytes) -> bytes:
        request = urllib.request.Request(self._url, body, self._headers)
        try:
            with self._opener.open(request, timeout=self._timeout) as response:
                return bytes(response.read(_LARGEST_REPLY))
        except urllib.error.HTTPError as error:
            with error:
                message = f"the model at {self._url} answered {error.code}: "
                message += _excerpt(error.read(4096))
            if error.code in _WRONG_SETUP:
                raise UsageError(message) from None
            raise (_Busy if error.code == 429 or error.code >= 500 else ModelError)(
                message
            ) from None
        except urllib.error.URLError as error:
            raise UsageError(f"cannot reach the model at {self._url}: {error.reason}") from None
        except (OSError, HTTPException) as error:
            raise ModelError(f"no reply from the model: {describe_error(error)}") from None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _excerpt(body: bytes) -> str:
    return shorten(body[:4096].decode(errors="replace"))
