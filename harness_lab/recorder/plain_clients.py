"""The hooks on http.client and urllib3, which lie under urllib, requests and boto3."""

from functools import wraps
from typing import Any

from harness_lab.recorder.calls import going_out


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
