"""Keeps the credentials in a request out of every file and message."""

import re
from collections.abc import Iterable
from typing import Any

from harness_lab.chat.request import history_of
from harness_lab.chat.tools import each_tool, is_run_by_provider
from harness_lab.core.values.redaction import withhold_secrets_in
from harness_lab.recorder.secrets.names import may_carry_credential
from harness_lab.recorder.secrets.redacting import withhold

_LONGEST_WORD = 15


def withhold_credentials(named: Iterable[tuple[str, str]], body: dict[str, Any]) -> None:
    """Remembers them by value, because a key may have any shape and an upstream may echo it."""
    history = history_of(body)
    beside = {key: part for key, part in body.items() if key not in history}
    # A tool that the provider runs may come with the key to its server.
    beside["tools"] = list(filter(is_run_by_provider, each_tool(body.get("tools"))))
    withhold_secrets_in(beside, healthy=True)
    for value in (value for name, value in named if may_carry_credential(name)):
        # The last word of `Bearer KEY`, and each value of `a=1; b=2`.
        for secret in re.split(r"[\s;]+(?:[\w-]+=(?=[^=]))?|^[\w-]+=(?=[^=])", value):
            # Placeholders such as "anything" would otherwise be cut out of ordinary text.
            if not (secret.isalpha() and len(secret) <= _LONGEST_WORD):
                withhold(secret)
