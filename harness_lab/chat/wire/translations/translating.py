"""Finds the translation that a request or a reply needs."""

import json
from contextlib import suppress

from harness_lab.chat.events import Event, json_or_text, read_events, write_events
from harness_lab.chat.wire.translations import aws_events, converse, interactions, ollama

TRANSLATIONS = {
    each.name: each for each in (converse.TRANSLATION, interactions.TRANSLATION, ollama.TRANSLATION)
}
# What a translation raises for a body that is not as its API says.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
_EVENT_STREAM = "text/event-stream"
_JSON_LINES = "application/x-ndjson"


def translated_reply(content_type: str, body: bytes) -> tuple[str, str]:
    """The content type and the text. A reply that needs no translation, or fits none, is kept."""
    text = body.decode(errors="surrogateescape")
    with suppress(*MALFORMED):
        if content_type.startswith(aws_events.CONTENT_TYPE):
            events = list(aws_events.read_aws_events(body))
            return _EVENT_STREAM, _translated_stream(events) or write_events(events)
        if content_type.startswith(_JSON_LINES):
            events = [Event(json_or_text(line)) for line in text.split("\n") if line.strip()]
            return _EVENT_STREAM, _translated_stream(events) or write_events(events)
        if content_type.startswith(_EVENT_STREAM):
            return content_type, _translated_stream(list(read_events(text))) or text
        data = json_or_text(text)
        for translation in TRANSLATIONS.values():
            if translation.is_completion(data):
                return content_type, json.dumps(translation.completion(data))
    return content_type, text


def _translated_stream(events: list[Event]) -> str | None:
    for translation in TRANSLATIONS.values():
        if events and translation.is_stream(events[0]):
            return write_events(translation.events(events))
    return None
