"""The variables that send a command's HTTP to the proxy, and where each call was bound."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness_lab.adapters.proxy.upstream import Upstream, read_upstream
from harness_lab.chat.recording.events import Recording
from harness_lab.chat.wire.routes import api_at
from harness_lab.core.errors import UsageError

# preload.cjs knows these two.
ORIGIN_HEADER = "harness-lab-origin"
_SETTINGS_VARIABLE = "HARNESS_LAB_PROXY"
_NOTE = "proxy"
_LOOPBACK = "localhost,127.0.0.1,::1"
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


class _Provider(NamedTuple):
    """`prefix` begins the path of the base URL that the command is given."""

    variable: str
    default: str
    prefix: str
    apis: tuple[str, ...]


_PROVIDERS = (
    _Provider("OPENAI_BASE_URL", "https://api.openai.com/v1", "/openai", ("openai", "responses")),
    _Provider("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "/anthropic", ("anthropic",)),
)


@dataclass(frozen=True)
class Routing:
    """`port` is the proxy's. `upstreams` has what each provider's variable stood for."""

    port: int
    upstreams: Mapping[str, Upstream]

    @classmethod
    def of(cls, port: int, variables: Mapping[str, str]) -> "Routing":
        upstreams = {}
        for name, default, *_ in _PROVIDERS:
            try:
                upstreams[name] = read_upstream(variables.get(name) or default)
            except UsageError as error:
                raise UsageError(f"{name}: {error}") from None
        return cls(port, upstreams)

    @classmethod
    def recorded_in(cls, recording: Recording) -> "Routing":
        """Its port is 0 if the recording does not say."""
        match recording.notes.get(_NOTE):
            case [{"port": int(port), "upstreams": dict(urls)}, *_] if 0 <= port < 1 << 16:
                return cls.of(port, {name: str(url) for name, url in urls.items()})
            case None:
                return cls.of(0, os.environ)
        raise UsageError(f"the recording's line of the event {_NOTE!r} lacks its port or upstreams")

    @property
    def note(self) -> dict[str, Any]:
        """The line that a recording keeps, so that a replay needs no variable."""
        urls = {name: "".join(upstream) for name, upstream in self.upstreams.items()}
        return {"event": _NOTE, "port": self.port, "upstreams": urls}

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def url_for(self, target: str, origin: str | None) -> str | None:
        """`target` is from the request's first line, and `origin` from its header."""
        target = target[len(self.origin) :] if target.startswith(f"{self.origin}/") else target
        if origin is not None or not target.startswith("/"):
            return f"{origin or ''}{target}"
        return next(self._urls_at_providers(target), None)

    def _urls_at_providers(self, target: str) -> Iterator[str]:
        for each in _PROVIDERS:
            if target.startswith(f"{each.prefix}/"):
                yield self.upstreams[each.variable].origin + target.removeprefix(each.prefix)
        # A program may keep only the host of its base URL.
        for each in _PROVIDERS:
            if (api := api_at(target)) is not None and api.name in each.apis:
                yield self.upstreams[each.variable].origin + target

    def as_set_now(self, url: str) -> str:
        """For a call of a model. `--live` must send the key where the command itself would."""
        for name, default, _, apis in _PROVIDERS:
            base, api = "".join(self.upstreams[name]), api_at(url)
            is_its_own = api.name in apis if api else bool(os.environ.get(name))
            if is_its_own and url.startswith(f"{base}/"):
                return (os.environ.get(name) or default).rstrip("/") + url.removeprefix(base)
        return url

    def environment(self, given: Mapping[str, str], notes: Path) -> dict[str, str]:
        """Node leaves its `notes` in that folder. A proxy of the user's stays in use."""
        preload = json.dumps(str(Path(__file__).with_name("preload.cjs")), ensure_ascii=False)
        ours = {
            _SETTINGS_VARIABLE: json.dumps({"port": self.port, "notes": str(notes)}),
            "NODE_OPTIONS": f"--require {preload} {given.get('NODE_OPTIONS', '')}".strip(),
        }
        for each in _PROVIDERS:
            ours[each.variable] = (
                f"{self.origin}{each.prefix}{self.upstreams[each.variable].base_path}"
            )
        if not any(given[name] for name in given if name.lower() in _PROXY_VARIABLES[:3]):
            return {**without_proxies(given), **ours, "http_proxy": self.origin}
        return {**given, **ours, **sparing_loopback(given)}


def refuse_base_urls_in_files() -> None:
    """A loader of `.env` files keeps our value, so the key would go to the default provider."""
    files = (each for each in sorted(Path().glob(".env*")) if each.is_file())
    for file in (each for each in files if each.suffix not in (".example", ".sample", ".template")):
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        for name in (each.variable for each in _PROVIDERS if not os.environ.get(each.variable)):
            if re.search(rf"^\s*(?:export\s+)?{name}\s*=[ \t\"']*\w", text, re.MULTILINE):
                raise UsageError(
                    f"{file} sets {name}, which --proxy must replace. Export it in your shell "
                    "first, so that the proxy knows where the calls are to go"
                )


def without_proxies(given: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in given.items() if name.lower() not in _PROXY_VARIABLES}


def sparing_loopback(given: Mapping[str, str]) -> dict[str, str]:
    spared = given.get("no_proxy") or given.get("NO_PROXY")
    hosts = "*" if spared == "*" else ",".join(filter(None, [spared, _LOOPBACK]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
