"""The model calls that failed, as a log keeps them beside its messages."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from harness_lab.chat.model import RawMessage, content_text, field
from harness_lab.chat.refusals import ProviderError, error_in_body, error_in_text, error_status

_STATUS_KEYS = ("status_code", "statusCode", "status", "response_status", "http_status")


class Crash(NamedTuple):
    """A call that failed. `request` is what a failed model call had been sent."""

    layer: str | None
    step: str
    call: int
    turn: int
    error: str
    recovered: bool
    request: list[RawMessage] | None
    refusal: ProviderError | None = None


def failed_call(sent: Sequence[RawMessage], error: ProviderError) -> Crash:
    """For the model call that was sent these messages, and got this error for an answer."""
    replies = sum(message.get("role") == "assistant" for message in sent)
    said = f"status {error.status}: {error.message}" if error.status else error.message
    return Crash("model", "model", replies, replies + 1, said, False, list(sent), error)


def error_of_exchange(keys: Mapping[str, Any], response: Any, body: Any) -> ProviderError | None:
    """What a gateway noted of a failed request. `response` holds `body`, or is it."""
    # LiteLLM's payload, and Bedrock's invocation log.
    noted = keys.get("error_information")
    given = [field(holder, key) for holder in (keys, response) for key in _STATUS_KEYS]
    status = next(filter(None, map(error_status, [*given, field(noted, "error_code")])), None)
    in_body = body[0] if body and isinstance(body, list) else body
    if field(in_body, "error") or field(in_body, "object") == "error" or (status and body):
        return error_in_body(status, body)
    said = field(noted, "error_message") or keys.get("error_str") or keys.get("error")
    kind = field(noted, "error_class") or keys.get("errorCode")
    if isinstance(said, dict):
        return error_in_body(status, said)
    if status or kind or (said and isinstance(said, str)):
        return error_in_body(status, {"type": kind, "message": said or kind or "no body was kept"})
    return None


def is_about_exchange(keys: Mapping[str, Any], body: Any) -> bool:
    """Beside a history, a status or an `error` may be that of the whole run."""
    return bool(keys.get("error_information") or keys.get("error_str") or field(body, "error"))


def refusal_of_run(keys: Mapping[str, Any]) -> ProviderError | None:
    """The `error` of a whole run may be a tool's, so it counts only if it names a refusal."""
    said = keys.get("error") or keys.get("exception")
    error = error_in_text("", content_text(said)) if said else None
    # Any service may answer 400 or 404.
    is_bare = error is not None and not error.codes and error.part in ("request", "model name")
    return error if error and error.part and not is_bare else None
