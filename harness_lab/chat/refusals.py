"""Reads a provider's error: which part of the request it names, if any."""

import re
from typing import Any, Literal, NamedTuple

from harness_lab.chat.events import json_or_text
from harness_lab.chat.model import field
from harness_lab.chat.request import SETTINGS

Part = Literal["credentials", "instructions", "tools", "settings", "history"]

_BAD_REQUEST = (400, 413, 422)
_NOT_LET_IN = (401, 403)
_TOO_LARGE = 413
_LONGEST_MESSAGE = 4000
_DEEPEST_CAUSE = 5

_STATUS_OF_ERROR = {
    "BadRequestError": 400,
    "ContextWindowExceededError": 400,
    "InvalidArgument": 400,
    "AuthenticationError": 401,
    "Unauthenticated": 401,
    "PermissionDeniedError": 403,
    "RequestTooLargeError": 413,
    "UnprocessableEntityError": 422,
}
# As the clients of OpenAI and Anthropic, pydantic-ai and Google's client print a status.
_PRINTED_STATUS = re.compile(r"(?:Error code: |status_code: |^(?:\w+: )?)([45]\d\d)\b")
_PRINTED_PARAM = re.compile(r"""['"]param['"]: ['"]([^'"]+)""")
_PRINTED_MESSAGE = re.compile(r"""['"]message['"]: ['"](.*)""", re.DOTALL)

# Gemini answers a wrong key with a 400.
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[ _](?:length|window|limit|size)|(?:prompt|input|request) (?:is )?too (?:long|large)"
    r"|input token count|too many (?:input )?tokens",
    re.IGNORECASE,
)
_FIELDS: dict[Part, tuple[str, ...]] = {
    "history": ("messages", "input", "contents", "previous_response_id"),
    "instructions": ("system", "instructions", "system_instruction", "systemInstruction"),
    "tools": ("tools", "functions", "function_declarations", "functionDeclarations"),
    "settings": (
        *SETTINGS,
        *("text", "seed", "logprobs", "top_logprobs", "stream_options", "budget_tokens"),
        *("generation_config", "generationConfig", "tool_config", "toolConfig"),
        *("safety_settings", "safetySettings", "maxOutputTokens"),
    ),
}
_PART_OF_FIELD = {name: part for part, names in _FIELDS.items() for name in names}
# These are also plain English, so they count only when quoted or written as a path.
_PLAIN_WORDS = {"input", "system", "text", "n", "stop", "functions", "reasoning", "thinking"}
_WORD = re.compile(r"""(?P<quote>['"`]?)(?P<name>[A-Za-z_]+)(?P<path>\[|\.\w|:)?""")
_PHRASES: tuple[tuple[Part, re.Pattern[str]], ...] = (
    ("tools", re.compile(r"schema for function|tool names|function declaration", re.IGNORECASE)),
    (
        "history",
        re.compile(
            r"tool_call_id|tool_use|tool_result|tool (?:output|call) found|roles must alternate"
            r"|function (?:response|call) (?:turn|part)|thought_signature|content blocks",
            re.IGNORECASE,
        ),
    ),
    ("instructions", re.compile(r"system (?:prompt|instruction)|developer instruction", re.I)),
)


class ProviderError(NamedTuple):
    """`param` is the path of the field that the provider objects to, where it gives one."""

    status: int
    message: str
    param: str = ""
    code: str = ""

    @property
    def part(self) -> Part | None:
        """None for an error that is not about the request, or does not say about which part."""
        said = f"{self.code} {self.message}"
        if self.status in _NOT_LET_IN or (self.status == 400 and _BAD_KEY.search(said)):
            return "credentials"
        if self.status not in _BAD_REQUEST:
            return None
        if self.status == _TOO_LARGE or _TOO_LONG.search(said):
            return "history"
        if self.param == "model":
            return None
        phrased = (part for part, phrase in _PHRASES if phrase.search(self.message))
        return (
            _first_field(f"'{self.param}", exact=True)
            or _first_field(self.message, exact=True)
            or next(phrased, None)
            or _first_field(self.message, exact=False)
        )


def _first_field(text: str, *, exact: bool) -> Part | None:
    for word in _WORD.finditer(text):
        name = word["name"]
        counts = word["quote"] or word["path"] if exact else name not in _PLAIN_WORDS
        if counts and name in _PART_OF_FIELD:
            return _PART_OF_FIELD[name]
    return None


def error_in_body(status: int, body: Any) -> ProviderError:
    """From the body of a reply, as text or parsed."""
    body = json_or_text(body) if isinstance(body, str) else body
    body = body[0] if body and isinstance(body, list) else body
    error = field(body, "error") or body
    message = str(field(error, "message") or error)[:_LONGEST_MESSAGE]
    return ProviderError(
        status, message, str(field(error, "param") or ""), str(field(error, "code") or "")
    )


def error_in_exception(error: BaseException | None) -> ProviderError | None:
    """From a client's exception, or from one that a framework raised for it."""
    for _ in range(_DEEPEST_CAUSE):
        if error is None:
            break
        response = field(error, "response")
        given = (field(error, "status_code"), field(error, "code"), field(response, "status_code"))
        status = next((each for each in given if type(each) is int and each >= 400), None)
        if status is not None:
            body = field(error, "body") or field(error, "details") or _text_of(response)
            return error_in_body(status, body if isinstance(body, str | dict) else str(error))
        error = error.__cause__
    return None


def _text_of(response: Any) -> Any:
    try:
        return field(response, "text")
    except Exception:
        return None  # A streamed response that nobody read.


def error_in_text(kind: str, text: str) -> ProviderError | None:
    """From the type and the message of a client's exception, which is all that a span keeps."""
    text = text[:_LONGEST_MESSAGE]
    printed = _PRINTED_STATUS.search(text) or _PRINTED_STATUS.search(kind)
    status = int(printed[1]) if printed else _STATUS_OF_ERROR.get(kind)
    if status is None:
        return None
    param, message = _PRINTED_PARAM.search(text), _PRINTED_MESSAGE.search(text)
    return ProviderError(status, message[1] if message else text, param[1] if param else "")
