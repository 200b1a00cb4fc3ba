"""Keeps the credentials in a request out of every file and message."""

from collections.abc import Iterable
from typing import Any

from harness_lab.chat.request import history_of
from harness_lab.chat.tools import each_tool, is_run_by_provider
from harness_lab.core.values.redaction import withhold_secrets_in
from harness_lab.recorder.secrets.scrubbing import withhold_named


def withhold_credentials(named: Iterable[tuple[str, str]], body: dict[str, Any]) -> None:
    """Remembers them by value, because a key may have any shape and an upstream may echo it."""
    history = history_of(body)
    beside = {key: part for key, part in body.items() if key not in history}
    # A tool that the provider runs may come with the key to its server.
    beside["tools"] = list(filter(is_run_by_provider, each_tool(body.get("tools"))))
    withhold_secrets_in(beside, healthy=True)
    withhold_named(named)
