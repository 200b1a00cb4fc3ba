"""The ids of a replay that stand for ids of the recording.

A reply that quotes a code must quote this run's. Whether the new value is right is not decided
here: the comparison afterwards sees both.
"""

import json
import re
from collections.abc import Iterable

from harness_lab.chat.recording.events import Http
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.core.values.words import TOKEN

# Up to so many, looking for each is faster than splitting the text.
_FEW = 24
_MOST_PHRASES = 96


class Renaming:
    """`add` takes the pairs. A time is only read back, since a reply may mean that very day."""

    def __init__(self) -> None:
        self._new_for = _Table()
        self._old_for = _Table()

    def add(self, old: str, new: str, *, in_replies: bool) -> None:
        self._old_for.add(new, old)
        if in_replies:
            self._new_for.add(old, new)

    def as_recorded(self, text: str) -> str:
        return self._old_for.applied(text)

    def as_now(self, text: str) -> str:
        return self._new_for.applied(text)

    def reply_of(self, recorded: Http) -> bytes:
        raw = recorded.reply_bytes
        if not self._new_for or recorded.reply_base64 is not None:
            return raw
        is_a_models_text = recorded.event == "model" and recorded.reply is None
        if is_a_models_text and (pieces := self._restreamed(recorded)) is not None:
            return pieces
        return self.as_now(raw.decode()).encode()

    def is_stale(self, recorded: Http, served: bytes) -> bool:
        """Whether a model's reply still quotes an old id, as one in binary frames does."""
        if not self._new_for or recorded.event != "model" or recorded.reply is not None:
            return False
        kind = recorded.headers.get("content-type", "")
        said = ModelReply.of_bytes(200, kind, served).completion
        texts = json.dumps(said, ensure_ascii=False), served.decode(errors="replace")
        return any(self.as_now(text) != text for text in texts)

    def _restreamed(self, recorded: Http) -> bytes | None:
        """A stream may cut an id anywhere."""
        kind = recorded.headers.get("content-type", "")
        reply = ModelReply(200, kind, recorded.reply_bytes.decode())
        if not reply.streamed or not isinstance(reply.completion, dict):
            return None
        whole = json.dumps(reply.completion, ensure_ascii=False)
        if (renamed := self.as_now(whole)) == whole:
            return None
        in_place = ModelReply(200, reply.content_type, self.as_now(reply.body))
        if in_place.completion == json.loads(renamed):
            return in_place.body.encode()
        return reply.with_completion(json.loads(renamed)).body.encode(errors="replace")


class _Table:
    """Replaces whole tokens, in a time that does not grow with their number."""

    def __init__(self) -> None:
        self._tokens: dict[str, str] = {}
        # Those of several words, such as a folder or a date. There are few.
        self._phrases: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._tokens or self._phrases)

    def add(self, key: str, value: str) -> None:
        table = self._tokens if TOKEN.fullmatch(key) else self._phrases
        table.pop(key, None)
        table[key] = value
        while len(self._phrases) > _MOST_PHRASES:
            del self._phrases[next(iter(self._phrases))]

    def applied(self, text: str) -> str:
        keys: Iterable[str] = self._tokens
        if len(self._tokens) > _FEW:
            keys = self._tokens.keys() & TOKEN.findall(text.replace("\\n", " "))
        found = [key for key in (*self._phrases, *keys) if key in text]
        if not found:
            return text
        either = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        pattern = rf"(?:(?<=\\[nrt])|(?<!\w))(?:{either})(?!\w)"
        return re.sub(pattern, self._value_of, text)

    def _value_of(self, found: re.Match[str]) -> str:
        return self._phrases.get(found[0]) or self._tokens[found[0]]
