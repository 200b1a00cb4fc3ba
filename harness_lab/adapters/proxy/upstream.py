"""The one server that a model proxy talks to, and the headers that it passes on."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import NamedTuple
from urllib.parse import urlsplit

from harness_lab.core.errors import UsageError, missing_extra

Headers = list[tuple[str, str]]

RETRY_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry")
# They describe one encoding of a body, which no longer holds once the proxy has read it.
BODY_HEADERS = ("accept-encoding", "content-encoding", "content-length")
_ONE_HOP = (
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
)


class Upstream(NamedTuple):
    origin: str
    base_path: str

    def url_for(self, target: str) -> str:
        """`target` is a path with its query. A client may include the base path or leave it out."""
        path = target.partition("?")[0]
        has_base = path == self.base_path or path.startswith(f"{self.base_path}/")
        return f"{self.origin}{'' if has_base else self.base_path}/{target.removeprefix('/')}"


def read_upstream(url: str) -> Upstream:
    """The messages do not quote the URL, which may hold a key."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError("the upstream must be a URL such as http://127.0.0.1:8000/v1")
    if parts.username is not None or parts.query or parts.fragment:
        raise UsageError(
            "the upstream's URL may hold no user, password or query; "
            "give those to the client, and the proxy passes them on"
        )
    return Upstream(f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/"))


def require_proxy_extra() -> None:
    if find_spec("aiohttp") is None:
        raise missing_extra("proxy", "the model proxy")


def passed_on(headers: Iterable[tuple[str, str]], *left_out: str) -> Headers:
    return [(name, v) for name, v in headers if name.lower() not in (*_ONE_HOP, *left_out)]
